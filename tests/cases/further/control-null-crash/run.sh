#!/bin/sh
set -e
./stage
