#!/bin/sh
set -e
./host
