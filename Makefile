# `make` builds, and `make install` takes PREFIX and DESTDIR. docs/development.md lists every target.
# PYTHON=/path/to/python uses an existing PyTorch in place of the cached one; so does PADDLE_PYTHON.

BUILD  ?= build
CFLAGS ?= -O2 -g
PREFIX ?= /usr/local

WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wno-format-nonliteral -Wstrict-prototypes \
            -Wmissing-prototypes -Wvla $(WERROR)
# The journal's 128-bit counters need cmpxchg16b.
ARCH_FLAGS := $(if $(findstring x86_64,$(shell $(CC) -dumpmachine 2>/dev/null)),-mcx16)
C_FLAGS := -std=c11 -D_GNU_SOURCE -I. -isystem $(BUILD)/generated $(ARCH_FLAGS) $(WARNINGS)
SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

DAEMON_LIBS := -luv -lnanomsg -lsqlite3 -lcjson -lmicrohttpd -lm
CLIENT_LIBS := -lcjson -lprotobuf-c -lyajl -lz -lm -pthread
CHARTJS ?= /usr/share/javascript/chart.js/chart.min.js

# common/ keeps to libc, so that the shim can use it; common/document/ also needs cJSON.
LIBC_SOURCES   := $(wildcard common/*.c)
COMMON_SOURCES := $(LIBC_SOURCES) $(wildcard common/*/*.c)
SHIM_SOURCES   := $(wildcard shim/*.c shim/*/*.c)
DAEMON_SOURCES := $(wildcard daemon/*.c daemon/*/*.c)
CLIENT_SOURCES := $(wildcard client/*.c client/*/*.c)
UNIT_SOURCES   := $(wildcard tests/unit/test_*.c)
C_SOURCES := $(COMMON_SOURCES) $(SHIM_SOURCES) $(DAEMON_SOURCES) $(CLIENT_SOURCES) \
             $(wildcard tests/*/*.c tests/*/*/*.c)
C_HEADERS := $(wildcard $(addsuffix *.h,$(sort $(dir $(C_SOURCES)))) tests/*/*/*.cc)

objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))
shim_objects = $(patsubst %.c,$(BUILD)/shim-obj/%.o,$(1))

PROTO_SOURCES := $(patsubst %.proto,$(BUILD)/generated/%.pb-c.c,$(wildcard client/*/*.proto))
FUZZERS    := $(patsubst tests/fuzz/%.c,$(BUILD)/tests/%,$(wildcard tests/fuzz/fuzz_*.c))
PROGRAMS   := $(BUILD)/ampprof $(BUILD)/ampprofd
UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/tests/%,$(UNIT_SOURCES))

.PHONY: all demo test test-programs fuzzers fuzz unit test-matrix bench gpu-selftest lint format clean
.PHONY: load-programs endure
.PHONY: install uninstall deb installed-files format-samples
.SECONDARY:
.DELETE_ON_ERROR:

all: $(PROGRAMS) $(BUILD)/libampprof.so

# One clear message, in place of a compiler's error about a header.
$(BUILD)/libraries-found:
	@mkdir -p $(@D)
	@printf '#include <%s>\n' uv.h nanomsg/nn.h sqlite3.h cjson/cJSON.h microhttpd.h \
	    protobuf-c/protobuf-c.h yajl/yajl_parse.h zlib.h | \
	    $(CC) $(CPPFLAGS) -E -x c - >/dev/null || \
	    { echo "A library is missing. Run: scripts/install-packages build" >&2; false; }
	@touch $@

$(BUILD)/generated/%.pb-c.c: %.proto | $(BUILD)/libraries-found
	@mkdir -p $(BUILD)/generated
	protoc-c --c_out=$(BUILD)/generated $<

$(BUILD)/generated/%.o: $(BUILD)/generated/%.c
	$(CC) -I$(BUILD)/generated $(CPPFLAGS) $(CFLAGS) -c $< -o $@

$(BUILD)/obj/%.o: %.c Makefile | $(BUILD)/libraries-found $(PROTO_SOURCES)
	@mkdir -p $(@D)
	$(CC) $(C_FLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

# Exceptions pass through the shim's wrapper, so it keeps its unwind tables.
$(BUILD)/shim-obj/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(CC) $(C_FLAGS) $(CPPFLAGS) $(CFLAGS) -fPIC -fvisibility=hidden -fasynchronous-unwind-tables \
	    -ffunction-sections -include shim/glibc_compat.h -MMD -MP -c $< -o $@

$(BUILD)/obj/daemon/db.o: schema.sql
$(BUILD)/obj/daemon/pages.o: $(wildcard web/* web/*/*) $(CHARTJS)
$(BUILD)/obj/daemon/pages.o: C_FLAGS += -DCHARTJS='"$(CHARTJS)"'
$(call objects,$(CLIENT_SOURCES)): $(PROTO_SOURCES) $(wildcard client/*/*.py)

$(BUILD)/obj/common.a: $(call objects,$(COMMON_SOURCES))
$(BUILD)/shim-obj/common.a: $(call shim_objects,$(LIBC_SOURCES))
$(BUILD)/obj/daemon.a: $(call objects,$(filter-out %/main.c,$(DAEMON_SOURCES)))
$(BUILD)/obj/client.a: $(call objects,$(filter-out %/main.c,$(CLIENT_SOURCES))) \
                       $(PROTO_SOURCES:.c=.o)
$(BUILD)/%.a:
	rm -f $@
	$(AR) rcs $@ $^

$(BUILD)/ampprof: $(addprefix $(BUILD)/obj/,client/main.o client.a common.a)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(CLIENT_LIBS) -o $@

$(BUILD)/ampprofd: $(addprefix $(BUILD)/obj/,daemon/main.o daemon.a common.a)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(DAEMON_LIBS) -o $@

MISLED_SHIM := $(BUILD)/tests/misled/libampprof.so
$(BUILD)/libampprof.so: $(call shim_objects,$(SHIM_SOURCES))
$(MISLED_SHIM): $(call shim_objects,$(filter-out %/direct_ops.c,$(SHIM_SOURCES)) \
                                    tests/e2e/programs/wrong_direct_ops.c)
$(BUILD)/libampprof.so $(MISLED_SHIM): $(BUILD)/shim-obj/common.a shim/exports.map
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,--version-script=shim/exports.map \
	    -Wl,-z,defs,-z,now,--gc-sections $(filter %.o,$^) $(filter %.a,$^) -o $@

$(BUILD)/tests/test_%: $(BUILD)/obj/tests/unit/test_%.o \
                       $(addprefix $(BUILD)/obj/,daemon.a client.a common.a)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $(filter %.o,$^) $(filter %.a,$^) $(DAEMON_LIBS) \
	    $(CLIENT_LIBS) -lcmocka -o $@

$(BUILD)/tests/fuzz_%: $(BUILD)/obj/tests/fuzz/fuzz_%.o \
                       $(addprefix $(BUILD)/obj/,client.a daemon.a common.a)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -fsanitize=fuzzer $^ $(CLIENT_LIBS) $(DAEMON_LIBS) -o $@

fuzzers: $(FUZZERS)

$(BUILD)/tests/test_gpu: $(call objects,$(addprefix shim/gpu/,estimate.c launches.c))
$(BUILD)/tests/test_budget: $(call objects,shim/schedule.c shim/budget/kinds.c)

# The shim's own recorder and sender, driven without a framework.
$(BUILD)/tests/race_counters: $(call objects,$(wildcard shim/budget/*.c) shim/meter.c shim/schedule.c \
                                             shim/steps.c shim/sites/sampling.c)
$(addprefix $(BUILD)/tests/,drive_recorder race_counters): $(BUILD)/tests/%: \
        $(call objects,tests/e2e/programs/%.c shim/recorder.c shim/destination.c shim/checkout.c) \
        $(BUILD)/obj/common.a
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $(filter %.o,$^) $(filter %.a,$^) -o $@

$(BUILD)/%.1: $(BUILD)/% $(wildcard packaging/man/*)
	packaging/man/make-page $< >$@

installed-files: all $(PROGRAMS:=.1)

$(BUILD)/tests/many_senders: $(call objects,tests/bench/many_senders.c) $(BUILD)/obj/common.a
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ -o $@

$(BUILD)/tests/bare_upsert: $(call objects,tests/bench/bare_upsert.c)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ -lsqlite3 -o $@

load-programs: $(addprefix $(BUILD)/tests/,drive_recorder many_senders bare_upsert)

test-programs: $(PROGRAMS) $(UNIT_TESTS) load-programs

unit: $(UNIT_TESTS)
	@set -e; for test in $^; do $$test; done

-include $(shell find $(BUILD)/obj $(BUILD)/shim-obj -name '*.d' 2>/dev/null)

# The targets below install what they need first, so they build in a second make.
SUBMAKE = +$(MAKE) -s --no-print-directory $(if $(findstring jobserver,$(MAKEFLAGS)),,-j$$(nproc))
SANITIZED = BUILD=$(BUILD)/sanitized CFLAGS='-O1 -g $(SANITIZE)'
THREAD_SANITIZED = BUILD=$(BUILD)/tsan CFLAGS='-O1 -g -fsanitize=thread'
FUZZED = BUILD=$(BUILD)/fuzz CC=clang CFLAGS='-O1 -g $(SANITIZE) -fsanitize=fuzzer-no-link'
export AMPPROF_BUILD := $(abspath $(BUILD))

# Shell commands that print an interpreter's path, and install it if need be.
TOOLS = scripts/python-env tools -r scripts/requirements-tools.txt
torch_python = $(if $(PYTHON),command -v '$(PYTHON)' || { echo "PYTHON: not found" >&2; false; }, \
                    scripts/python-env torch $(addprefix -r scripts/requirements-,$(1)))
paddle_python = $(if $(PADDLE_PYTHON),echo '$(PADDLE_PYTHON)', \
                     scripts/python-env paddle -r scripts/requirements-paddle.txt)
CUPTI = scripts/python-env cupti -r scripts/requirements-cupti.txt

# Whoever has built already, or has the libraries from elsewhere, needs no apt.
PREPARE_INSTALL = { test -e $(BUILD)/libraries-found || scripts/install-packages build || true; }
install uninstall: export PREFIX := $(PREFIX)

install:
	@$(PREPARE_INSTALL)
	@$(SUBMAKE) installed-files
	@packaging/install add $(BUILD)

uninstall:
	@packaging/install remove $(BUILD)

deb:
	@$(PREPARE_INSTALL)
	@$(SUBMAKE) installed-files
	@packaging/deb/make-package $(BUILD)

demo:
	@scripts/install-packages build
	@$(SUBMAKE) all
	@python=$$($(call torch_python,torch.txt)) && scripts/demo $(BUILD) "$$python"

test:
	@scripts/install-packages build test
	@$(SUBMAKE) installed-files test-programs $(MISLED_SHIM)
	@$(SUBMAKE) $(SANITIZED) test-programs
	@ln -sf ../libampprof.so $(BUILD)/sanitized/libampprof.so
	@$(SUBMAKE) $(THREAD_SANITIZED) $(BUILD)/tsan/ampprofd $(BUILD)/tsan/tests/race_counters
	@$(SUBMAKE) unit
	@$(SUBMAKE) $(SANITIZED) unit
	@tools=$$($(TOOLS)) && python=$$($(call torch_python,torch.txt test.txt)) && \
	    paddle=$$($(paddle_python)) && cupti=$$($(CUPTI)) && \
	    PYTHON="$$python" PADDLE_PYTHON="$$paddle" CUPTI_PYTHON="$$cupti" \
	    "$$tools" -m pytest -n 3 --dist worksteal $(PYTEST_ARGS)
	@$(SUBMAKE) fuzz FUZZ_SECONDS=5

FUZZ_SECONDS ?= 600
fuzz:
	@scripts/install-packages build test
	@$(SUBMAKE) $(FUZZED) fuzzers
	@scripts/fuzz $(BUILD)/fuzz $(FUZZ_SECONDS) $(FUZZ_TARGETS)

KILLS ?= 200
SOAK_RUNS ?= 10000
TSAN_ROUNDS ?= 300
endure:
	@scripts/install-packages build test
	@$(SUBMAKE) all load-programs
	@$(SUBMAKE) $(THREAD_SANITIZED) $(BUILD)/tsan/ampprofd $(BUILD)/tsan/tests/race_counters
	@tools=$$($(TOOLS)) && KILLS=$(KILLS) SOAK_RUNS=$(SOAK_RUNS) TSAN_ROUNDS=$(TSAN_ROUNDS) \
	    "$$tools" -m pytest -s tests/e2e/test_endurance.py -k 'not sanitized' $(PYTEST_ARGS)

test-matrix:
	@scripts/install-packages build test
	@$(SUBMAKE) all $(MISLED_SHIM)
	@tools=$$($(TOOLS)) && python=$$($(call torch_python,torch.txt)) && \
	    PYTHON="$$python" scripts/test-matrix "$$tools" $(MATRIX)

format-samples:
	@scripts/install-packages build test
	@$(SUBMAKE) all
	@tools=$$($(TOOLS)) && python=$$($(call torch_python,torch.txt)) && cupti=$$($(CUPTI)) && \
	    PYTHON="$$python" CUPTI_PYTHON="$$cupti" PYTHONPATH=tests \
	    "$$tools" tests/formats/make_samples.py $(SAMPLES_ARGS)

BENCH ?= startup torch memory paddle programs history traces ingest
bench_torch  = python=$$($(call torch_python,torch.txt)) && "$$python" tests/bench/overhead.py torch
bench_memory = python=$$($(call torch_python,torch.txt)) && "$$python" tests/bench/memory.py
bench_paddle = python=$$($(paddle_python)) && "$$python" tests/bench/overhead.py paddle
bench_programs = python=$$($(paddle_python)) && "$$python" tests/bench/programs.py
bench:
	@scripts/install-packages build
	@$(SUBMAKE) all load-programs
	@status=0; $(foreach name,$(BENCH), \
	    { $(or $(bench_$(name)),python3 tests/bench/$(name).py) $(BENCH_ARGS); } || status=1;) \
	    exit $$status

gpu-selftest:
	@scripts/install-packages build
	@$(SUBMAKE) all
	@python=$$($(call torch_python,torch.txt)) && "$$python" tests/gpu/selftest.py $(SELFTEST_ARGS)

LINT_FLAGS = $(C_FLAGS) -isystem $(BUILD)/lint/generated -DCHARTJS=\"$(CHARTJS)\" \
             -DRECORD=CUpti_ActivityKernel13 -DVERSION=CUPTI_API_VERSION
lint:
	@scripts/install-packages build test lint
	@$(SUBMAKE) BUILD=$(BUILD)/lint WERROR=-Werror all test-programs
	@tools=$$($(TOOLS)) && cupti=$$($(CUPTI)) && \
	    headers=$$(echo "$${cupti%/bin/*}"/lib/*/site-packages/nvidia/cu13/include) && \
	    scripts/lint "$$tools" "$(LINT_FLAGS) -isystem $$headers" $(C_SOURCES) $(C_HEADERS)

format:
	@tools=$$($(TOOLS)) && "$${tools%/*}/clang-format" -i $(C_SOURCES) $(C_HEADERS) && \
	    "$$tools" -m ruff format -q

clean:
	rm -rf $(BUILD)
