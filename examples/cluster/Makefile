# `make -f .../Makefile` builds in the current directory.
VPATH := $(dir $(MAKEFILE_LIST))
CFLAGS ?= -O2 -g -Wall -Wextra
LDLIBS = -lrdmacm -libverbs

all: leader follower

leader follower: %: %.c link.c link.h
	$(CC) $(CFLAGS) -o $@ $(filter %.c,$^) $(LDLIBS)
