#!/bin/sh
set -e
./vec
