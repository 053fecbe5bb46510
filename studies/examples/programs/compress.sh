#!/bin/sh
# usage: WIDTH=COLUMNS compress.sh LEVEL
# Prints the gzip-compressed size of a list of numbers wrapped at WIDTH. Does not depend on lehr.
seq 1 20000 | fold -w "$WIDTH" | gzip "-$1" | wc -c | sed 's/.*/compressed to & bytes/'
