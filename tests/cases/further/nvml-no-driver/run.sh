#!/bin/sh
set -e
./smi
