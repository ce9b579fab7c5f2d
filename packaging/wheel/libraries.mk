# Builds the libraries of a self-contained wheel. It runs in the folder of their unpacked sources,
# and fills $(OUT)/include and $(OUT)/lib. CC and AR are for the target, and HOST_CC for this machine.
# It compiles most of them directly, as their own builds would need CMake.

CFLAGS := -O2 -g0 -w -fPIC -fomit-frame-pointer -ffunction-sections -fdata-sections \
          -fstack-protector-strong
objects = $(patsubst %.c,$(OUT)/obj/%.o,$(1))

.DELETE_ON_ERROR:
.SECONDARY:

all: $(patsubst %,$(OUT)/lib/lib%.a,cjson nanomsg protobuf-c sqlite3 uv yajl z) \
     $(OUT)/lib/libmicrohttpd.so

$(OUT)/obj/%.o: %.c | $(OUT)/include
	@mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(CFLAGS) -I$(OUT)/include $(FLAGS) -c $< -o $@

$(OUT)/lib/%.a:
	@mkdir -p $(@D)
	rm -f $@
	$(AR) qcs $@ $^

$(OUT)/include: | amalgamation/sqlite3.c
	rm -rf $@.new
	mkdir -p $(addprefix $@.new/,cjson nanomsg protobuf-c yajl)
	cp -R libuv/include/* libmicrohttpd/src/include/microhttpd.h amalgamation/sqlite3.h \
	    zlib/zlib.h zlib/zconf.h $@.new
	cp cjson/cJSON.h $@.new/cjson
	cp nanomsg/src/*.h $@.new/nanomsg
	cp protobuf-c/protobuf-c/protobuf-c.h $@.new/protobuf-c
	cp yajl/src/api/*.h $@.new/yajl
	mv $@.new $@

$(OUT)/lib/libcjson.a: $(call objects,cjson/cJSON.c)

$(OUT)/lib/libprotobuf-c.a: $(call objects,protobuf-c/protobuf-c/protobuf-c.c)

$(OUT)/lib/libyajl.a: $(call objects,$(filter-out %_version.c,$(wildcard yajl/src/*.c)))

$(OUT)/lib/libz.a: $(call objects,$(wildcard zlib/*.c))
$(OUT)/obj/zlib/%: FLAGS := -DHAVE_UNISTD_H -D_LARGEFILE64_SOURCE

UV_UNIX := async core dl fs getaddrinfo getnameinfo linux loop loop-watcher pipe poll process \
           procfs-exepath proctitle random-devurandom random-getrandom random-sysctl-linux signal \
           stream tcp thread tty udp
$(OUT)/lib/libuv.a: $(call objects,$(wildcard libuv/src/*.c) $(UV_UNIX:%=libuv/src/unix/%.c))
$(OUT)/obj/libuv/%: FLAGS := -Ilibuv/src -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -fno-strict-aliasing

NANOMSG_HAS := ACCEPT4 CLOCK_GETTIME CLOCK_MONOTONIC EPOLL EVENTFD GCC_ATOMIC_BUILTINS LINUX \
               MSG_CONTROL PIPE PIPE2 POLL SEMAPHORE SOCKETPAIR UNIX_SOCKETS
$(OUT)/lib/libnanomsg.a: $(call objects,$(wildcard nanomsg/src/*/*.c nanomsg/src/*/*/*.c))
$(OUT)/obj/nanomsg/%: FLAGS := $(NANOMSG_HAS:%=-DNN_HAVE_%) -DNN_USE_EPOLL -DNN_USE_EVENTFD \
    -DNN_DISABLE_GETADDRINFO_A -DNN_MAX_SOCKETS=512 -DNN_STATIC_LIB -D_GNU_SOURCE

amalgamation/tclsh:
	@mkdir -p $(@D)
	$(HOST_CC) -O1 -w -DHAVE_REALPATH jimtcl/autosetup/jimsh0.c -o $@

amalgamation/sqlite3.c: amalgamation/tclsh
	cd $(@D) && PATH=".:$$PATH" MAKEFLAGS= $(MAKE) -s -f ../sqlite/Makefile.linux-gcc TOP=../sqlite \
	    BCC='$(HOST_CC) -O1 -w' sqlite3.c >log

$(OUT)/lib/libsqlite3.a: $(call objects,amalgamation/sqlite3.c)
$(OUT)/obj/amalgamation/%: FLAGS := -DSQLITE_OMIT_LOAD_EXTENSION -DSQLITE_ENABLE_MATH_FUNCTIONS \
    -DSQLITE_MAX_VARIABLE_NUMBER=250000 -DHAVE_FDATASYNC -DHAVE_ISNAN -DHAVE_LOCALTIME_R \
    -DHAVE_MALLOC_H -DHAVE_MALLOC_USABLE_SIZE -DHAVE_STRCHRNUL -DHAVE_USLEEP

# It is under the LGPL, so it stays a shared library that a user can replace. Its name is our own,
# so that no other copy on LD_LIBRARY_PATH takes its place by accident.
MHD := $(OUT)/obj/libmicrohttpd
MHD_SOURCES := connection daemon internal memorypool mhd_compat mhd_itc mhd_mono_clock mhd_panic \
               mhd_send mhd_sockets mhd_str mhd_threads reason_phrase response sysfdsetsize

$(MHD)/MHD_config.h:
	@mkdir -p $(@D)
	cd $(@D) && ../../../libmicrohttpd/configure --host=$(OUT)-linux-gnu CC='$(CC)' AR='$(AR)' \
	    CPPFLAGS= CFLAGS=-O0 LDFLAGS= LD='$(LD)' --enable-epoll --disable-https --disable-bauth --disable-dauth \
	    --disable-postprocessor --disable-httpupgrade --disable-curl --disable-doc \
	    --disable-examples --disable-tools --disable-dependency-tracking >log 2>&1 || \
	    { tail log >&2; false; }

MHD_OBJECTS := $(MHD_SOURCES:%=$(MHD)/src/microhttpd/%.o)
$(MHD_OBJECTS): $(MHD)/MHD_config.h
$(MHD_OBJECTS): FLAGS := -I$(MHD) -Ilibmicrohttpd/src/include -DBUILDING_MHD_LIB -D_GNU_SOURCE \
    -fvisibility=hidden -fno-strict-aliasing

$(OUT)/lib/libmicrohttpd.so: $(MHD_OBJECTS)
	@mkdir -p $(@D)
	$(CC) -O2 -s -shared -Wl,-z,defs,-soname,$(MHD_NAME) $^ -pthread -o $@
