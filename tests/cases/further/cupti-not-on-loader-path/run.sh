#!/bin/sh
set -e
./trace
