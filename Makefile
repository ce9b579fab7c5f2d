# `make` builds, and `make install` takes PREFIX and DESTDIR. docs/development.md lists every target.
# PYTHON=/path/to/python uses an existing PyTorch in place of the cached one; so does PADDLE_PYTHON.

BUILD  ?= build
CFLAGS ?= -O2 -g
PREFIX ?= /usr/local

WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wno-format-nonliteral -Wstrict-prototypes \
            -Wmissing-prototypes -Wvla $(WERROR)
# The journal's 128-bit counters need cmpxchg16b.
ARCH_FLAGS := $(if $(findstring x86_64,$(shell $(CC) -dumpmachine 2>/dev/null)),-mcx16)
# On Arm a char would be unsigned, and text with high bytes would compare differently.
C_FLAGS := -std=c11 -D_GNU_SOURCE -fsigned-char -I. -isystem $(BUILD)/generated $(ARCH_FLAGS) \
           $(WARNINGS)
SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

DAEMON_LIBS := -luv -lnanomsg -lsqlite3 -lcjson -lyajl -lmicrohttpd -lm
CLIENT_LIBS := -lcjson -lprotobuf-c -lyajl -lz -lm -pthread
CHARTJS ?= /usr/share/javascript/chart.js/chart.min.js
PROTOC_C ?= protoc-c
# The daemon holds the pages' files. documents.js has only types.
WEB_FILES := $(filter-out %/documents.js,$(wildcard web/*.svg web/*.js web/*/*.js web/*/*.css))
web_file = X($(subst .,_,$(subst /,_,$(1))),$(subst .,,$(suffix $(1))),"$(1:web/%=%)")
PAGES_FLAGS := -DCHARTJS='"$(CHARTJS)"' '-DWEB_FILES(X)=$(foreach f,$(WEB_FILES),$(call web_file,$f))'

# Most of common/ keeps to libc, so that the shim can use it.
COMMON_SOURCES := $(wildcard common/*/*.c)
LIBC_SOURCES   := $(filter-out common/run/% common/json/% common/compare/%,$(COMMON_SOURCES))
LOADABLE_SHIM_SOURCES := $(wildcard shim/*.c shim/*/*.c)
SHIM_SOURCES   := $(filter-out shim/loadable/%,$(LOADABLE_SHIM_SOURCES))
DAEMON_SOURCES := $(wildcard daemon/*.c daemon/*/*.c)
CLIENT_SOURCES := $(wildcard client/*.c client/*/*.c)
UNIT_SOURCES   := $(wildcard tests/unit/*/test_*.c)
C_SOURCES := $(COMMON_SOURCES) $(LOADABLE_SHIM_SOURCES) $(DAEMON_SOURCES) $(CLIENT_SOURCES) \
             $(wildcard packaging/*/*.c tests/*/*.c tests/*/*/*.c)
C_HEADERS := $(wildcard $(addsuffix *.h,$(sort $(dir $(C_SOURCES)))) tests/*/*/*.cc)

objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))
shim_objects = $(patsubst %.c,$(BUILD)/shim-obj/%.o,$(1))

PROTO_SOURCES := $(patsubst %.proto,$(BUILD)/generated/%.pb-c.c,$(wildcard client/*/*.proto))
FUZZERS    := $(patsubst tests/fuzz/%.c,$(BUILD)/tests/%,$(wildcard tests/fuzz/fuzz_*.c))
PROGRAMS   := $(BUILD)/ampprof $(BUILD)/ampprofd
SHIMS      := $(BUILD)/libampprof.so $(BUILD)/libampprof_loadable.so
UNIT_TESTS := $(UNIT_SOURCES:%.c=$(BUILD)/%)

.PHONY: all demo test test-programs fuzzers fuzz unit test-matrix bench gpu-selftest lint format clean
.PHONY: check zoo load-programs endure environments tidy other-linters cupti-headers
.PHONY: plain-build sanitized-build tsan-build fuzz-build
.PHONY: install uninstall deb wheel installed-files format-samples
.SECONDARY:
.DELETE_ON_ERROR:

all: $(PROGRAMS) $(SHIMS)

# One clear message, in place of a compiler's error about a header.
$(BUILD)/libraries-found:
	@mkdir -p $(@D)
	@scripts/check-libraries '$(CHARTJS)' $(PROTOC_C) $(CC) $(CPPFLAGS) || \
	    { echo "make: run scripts/install-packages build, or see docs/install.md" >&2; false; }
	@touch $@

$(BUILD)/generated/%.pb-c.c: %.proto | $(BUILD)/libraries-found
	@mkdir -p $(BUILD)/generated
	$(PROTOC_C) --c_out=$(BUILD)/generated $<

$(BUILD)/generated/%.o: $(BUILD)/generated/%.c
	$(CC) -I$(BUILD)/generated $(CPPFLAGS) $(CFLAGS) -c $< -o $@

$(BUILD)/obj/%.o: %.c Makefile | $(BUILD)/libraries-found $(PROTO_SOURCES)
	@mkdir -p $(@D)
	$(CC) $(C_FLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

# Exceptions pass through the shim's wrapper, so it keeps its unwind tables. shim/elf_imports.h says why
# it must call libc through the PLT.
COMPILE_FOR_SHIM = $(CC) $(C_FLAGS) $(CPPFLAGS) $(CFLAGS) -fPIC -fvisibility=hidden \
    -fasynchronous-unwind-tables -ffunction-sections -fplt -include shim/glibc_compat.h -MMD -MP
$(BUILD)/shim-obj/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(COMPILE_FOR_SHIM) -c $< -o $@

$(BUILD)/shim-obj/loadable/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(COMPILE_FOR_SHIM) -DSHIM_IS_LOADABLE -c $< -o $@

$(BUILD)/obj/tests/unit/common/test_secrets.o: $(wildcard tests/unit/common/secrets/*)
$(call shim_objects,shim/compiled/helper.c loadable/shim/compiled/helper.c): $(wildcard shim/compiled/*.py)
$(BUILD)/obj/daemon/db/db_open.o: $(wildcard schema*.sql)
$(BUILD)/obj/daemon/http/pages.o: $(wildcard web/* web/*/*) $(CHARTJS)
$(BUILD)/obj/daemon/http/pages.o: C_FLAGS += $(PAGES_FLAGS)
$(call objects,$(CLIENT_SOURCES)): $(PROTO_SOURCES) $(wildcard client/*/*.py)

$(BUILD)/obj/common.a: $(call objects,$(COMMON_SOURCES))
$(BUILD)/shim-obj/common.a: $(call shim_objects,$(LIBC_SOURCES))
$(BUILD)/obj/daemon.a: $(call objects,$(filter-out %/main.c,$(DAEMON_SOURCES)))
$(BUILD)/obj/client.a: $(call objects,$(filter-out %/main.c,$(CLIENT_SOURCES))) \
                       $(PROTO_SOURCES:.c=.o)
$(BUILD)/%.a:
	rm -f $@
	$(AR) qcs $@ $^

$(BUILD)/ampprof: $(addprefix $(BUILD)/obj/,client/main.o client.a common.a)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(CLIENT_LIBS) -o $@

$(BUILD)/ampprofd: $(addprefix $(BUILD)/obj/,daemon/main.o daemon.a common.a)
	$(CC) $(CFLAGS) $(LDFLAGS) $(DAEMON_LDFLAGS) $^ $(DAEMON_LIBS) -o $@

# Hot functions lie side by side.
$(BUILD)/shim-obj/layout.ld: shim/hot_functions.txt Makefile
	@mkdir -p $(@D)
	{ echo 'SECTIONS { .text.usual : {'; sed '/^#/d; s/[^ ][^ ]*/*(.text.& .text.&.*)/g' $<; \
	  echo '} } INSERT BEFORE .text;'; } >$@

MISLED_SHIM := $(BUILD)/tests/misled/libampprof.so
$(BUILD)/libampprof.so: $(call shim_objects,$(SHIM_SOURCES))
$(MISLED_SHIM): $(call shim_objects,$(filter-out %/direct_ops.c,$(SHIM_SOURCES)) \
                                    tests/helpers/programs/wrong_direct_ops.c)
$(BUILD)/libampprof_loadable.so: $(call shim_objects,$(addprefix loadable/,$(LOADABLE_SHIM_SOURCES)))
$(SHIMS) $(MISLED_SHIM): $(BUILD)/shim-obj/common.a $(BUILD)/shim-obj/layout.ld shim/exports.map
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,--version-script=shim/exports.map \
	    -Wl,-T,$(filter %.ld,$^) -Wl,-z,defs,-z,now,--gc-sections $(filter %.o,$^) $(filter %.a,$^) -o $@

$(UNIT_TESTS): $(BUILD)/%: $(BUILD)/obj/%.o $(addprefix $(BUILD)/obj/,daemon.a client.a common.a)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $(filter %.o,$^) $(filter %.a,$^) $(DAEMON_LIBS) \
	    $(CLIENT_LIBS) -lcmocka -o $@

$(BUILD)/tests/fuzz_%: $(BUILD)/obj/tests/fuzz/fuzz_%.o \
                       $(addprefix $(BUILD)/obj/,client.a daemon.a common.a)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -fsanitize=fuzzer $^ $(CLIENT_LIBS) $(DAEMON_LIBS) -o $@

fuzzers: $(FUZZERS)

$(BUILD)/tests/unit/shim/test_gpu: $(call objects,$(addprefix shim/gpu/,estimate.c launches.c))
$(BUILD)/tests/unit/shim/test_change_watch: $(call objects,shim/timeline/change_watch.c)
$(BUILD)/tests/unit/shim/test_values: $(call objects,shim/health/values.c)
$(BUILD)/tests/unit/shim/test_budget: $(call objects,shim/schedule.c shim/budget/step_kinds.c)

# The shim's own recorder and sender, driven without a framework.
$(BUILD)/tests/race_counters: $(call objects,$(wildcard shim/budget/*.c) shim/overhead_meter.c shim/schedule.c \
                                             shim/steps.c shim/sites/sampling_schedule.c \
                                             $(wildcard shim/timeline/*.c))
$(addprefix $(BUILD)/tests/,drive_recorder race_counters): $(BUILD)/tests/%: \
        $(call objects,tests/helpers/programs/%.c shim/recorder.c shim/destination.c \
                       shim/checkout.c shim/bus_errors.c shim/libraries.c shim/graphs/captures.c \
                       shim/graphs/tape.c) \
        $(BUILD)/obj/common.a
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $(filter %.o,$^) $(filter %.a,$^) -o $@

$(BUILD)/%.1: $(BUILD)/% $(wildcard packaging/man/*)
	packaging/man/make-page $< >$@

# A wheel's command. packaging/wheel/hatch_build.py chooses the mark.
BUILD_MARK ?= build-mark
LAUNCHER_FLAGS := -DBUILD_MARK='"$(BUILD_MARK)"'
$(BUILD)/launcher: packaging/wheel/launcher.c Makefile
	$(CC) $(C_FLAGS) $(LAUNCHER_FLAGS) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) $< -o $@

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

-include $(shell find $(BUILD)/obj $(BUILD)/shim-obj $(BUILD)/tidy -name '*.d' 2>/dev/null)

# The targets below install what they need first, so they build in a second make.
SUBMAKE = +$(MAKE) -s --no-print-directory $(if $(findstring jobserver,$(MAKEFLAGS)),,-j$$(nproc))
# A sanitizer's report needs only the line numbers that -g1 gives.
SANITIZED = BUILD=$(BUILD)/sanitized CFLAGS='-O1 -g1 $(SANITIZE)'
THREAD_SANITIZED = BUILD=$(BUILD)/tsan CFLAGS='-O1 -g1 -fsanitize=thread'
FUZZED = BUILD=$(BUILD)/fuzz CC=clang CFLAGS='-O1 -g1 $(SANITIZE) -fsanitize=fuzzer-no-link'
# The environments are installed without byte code, so each module is compiled at its first use.
unexport PYTHONDONTWRITEBYTECODE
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

WHEEL_ARCHS ?= x86_64 aarch64
DIST ?= dist
wheel:
	@python3 -c 'import ensurepip' 2>/dev/null || scripts/install-packages wheel
	@python=$$(scripts/python-env wheel -r scripts/requirements-wheel.txt) && \
	    for arch in $(WHEEL_ARCHS); do \
	        AMPPROF_WHEEL_ARCH=$$arch "$$python" -m hatchling build -t wheel -d '$(DIST)' || exit; \
	    done

demo:
	@scripts/install-packages build
	@$(SUBMAKE) all
	@python=$$($(call torch_python,torch.txt)) && scripts/demo $(BUILD) "$$python"

environments:
	@{ $(call torch_python,torch.txt test.txt); } >/dev/null
	@{ $(paddle_python) && $(CUPTI) && $(TOOLS); } >/dev/null

plain-build: installed-files test-programs $(MISLED_SHIM)

sanitized-build:
	@$(SUBMAKE) $(SANITIZED) test-programs
	@ln -sf ../libampprof.so $(BUILD)/sanitized/libampprof.so

tsan-build:
	@$(SUBMAKE) $(THREAD_SANITIZED) $(BUILD)/tsan/ampprofd $(BUILD)/tsan/tests/race_counters

fuzz-build:
	@$(SUBMAKE) $(FUZZED) fuzzers

check:
	@scripts/install-packages build test
	@$(SUBMAKE) all test-programs
	@$(SUBMAKE) unit
	@tools=$$($(TOOLS)) && python=$$($(call torch_python,torch.txt)) && \
	    PYTHON="$$python" "$$tools" -m pytest -q -n 3 --dist worksteal \
	    -m quick -k 'not sanitized' $(PYTEST_ARGS)

PYTEST = tools=$$($(TOOLS)) && python=$$($(call torch_python,torch.txt test.txt)) && \
         paddle=$$($(paddle_python)) && cupti=$$($(CUPTI)) && \
         PYTHON="$$python" PADDLE_PYTHON="$$paddle" CUPTI_PYTHON="$$cupti" \
         "$$tools" -m pytest -n 3 --dist worksteal

test:
	@scripts/install-packages build test
	@$(SUBMAKE) environments plain-build sanitized-build tsan-build fuzz-build
	@$(SUBMAKE) unit
	@$(SUBMAKE) $(SANITIZED) unit
	@$(PYTEST) -m 'not long' $(PYTEST_ARGS)
	@$(SUBMAKE) fuzz FUZZ_SECONDS=5

ZOO_CASES ?= all
zoo:
	@scripts/install-packages build
	@$(SUBMAKE) all
	@tools=$$($(TOOLS)) && python=$$($(call torch_python,torch.txt test.txt)) && \
	    PYTHON="$$python" ZOO_CASES='$(ZOO_CASES)' "$$tools" -m pytest -v -n 2 tests/zoo $(PYTEST_ARGS)

FUZZ_SECONDS ?= 600
fuzz:
	@scripts/install-packages build test
	@$(SUBMAKE) fuzz-build
	@scripts/fuzz $(BUILD)/fuzz $(FUZZ_SECONDS) $(FUZZ_TARGETS)

KILLS ?= 200
SOAK_RUNS ?= 10000
TSAN_ROUNDS ?= 300
endure:
	@scripts/install-packages build test
	@$(SUBMAKE) all load-programs tsan-build
	@tools=$$($(TOOLS)) && KILLS=$(KILLS) SOAK_RUNS=$(SOAK_RUNS) TSAN_ROUNDS=$(TSAN_ROUNDS) \
	    "$$tools" -m pytest -s tests/daemon/test_endurance.py -k 'not sanitized' $(PYTEST_ARGS)

test-matrix:
	@scripts/install-packages build test
	@$(SUBMAKE) installed-files load-programs $(MISLED_SHIM)
	@$(if $(MATRIX),true,$(PYTEST) -m long)
	@tools=$$($(TOOLS)) && python=$$($(call torch_python,torch.txt)) && cupti=$$($(CUPTI)) && \
	    PYTHON="$$python" CUPTI_PYTHON="$$cupti" scripts/test-matrix "$$tools" $(MATRIX)

format-samples:
	@scripts/install-packages build test
	@$(SUBMAKE) all
	@tools=$$($(TOOLS)) && python=$$($(call torch_python,torch.txt)) && cupti=$$($(CUPTI)) && \
	    PYTHON="$$python" CUPTI_PYTHON="$$cupti" PYTHONPATH=tests:tests/helpers \
	    "$$tools" tests/formats/make_samples.py $(SAMPLES_ARGS)

BENCH ?= startup torch probing op_times finding_costs compiled compiling memory paddle programs history traces ingest
bench_torch  = python=$$($(call torch_python,torch.txt test.txt)) && "$$python" tests/bench/overhead.py torch
bench_probing = python=$$($(call torch_python,torch.txt)) && "$$python" tests/bench/probing.py
bench_op_times = python=$$($(call torch_python,torch.txt test.txt)) && "$$python" tests/bench/op_times.py
bench_finding_costs = python=$$($(call torch_python,torch.txt)) && "$$python" tests/bench/finding_costs.py
bench_compiled = python=$$($(call torch_python,torch.txt)) && "$$python" tests/bench/overhead.py compiled
bench_compiling = python=$$($(call torch_python,torch.txt)) && "$$python" tests/bench/compiling.py
bench_memory = python=$$($(call torch_python,torch.txt)) && "$$python" tests/bench/memory.py
bench_paddle = python=$$($(paddle_python)) && "$$python" tests/bench/overhead.py paddle
bench_gpu = python=$$($(call torch_python,torch.txt)) && "$$python" tests/bench/overhead.py gpu
bench_programs = python=$$($(paddle_python)) && "$$python" tests/bench/programs.py
bench:
	@scripts/install-packages build
	@$(SUBMAKE) all load-programs
	@status=0; $(foreach name,$(BENCH), \
	    { $(or $(bench_$(name)),python3 tests/bench/$(name).py) $(BENCH_ARGS); } || status=1;) \
	    exit $$status

gpu-selftest: all
	@$(BUILD)/ampprof doctor --gpu $(SELFTEST_ARGS) -- $(PYTHON)

LINT_BUILD ?= $(BUILD)/lint
lint:
	@scripts/install-packages build test lint
	@$(SUBMAKE) -k BUILD=$(LINT_BUILD) WERROR=-Werror other-linters tidy all test-programs

other-linters:
	@tools=$$($(TOOLS)) && scripts/lint "$$tools" $(C_SOURCES) $(C_HEADERS)

# clang-tidy takes minutes, so it reads a file again only when that or a header has changed.
TIDY_FLAGS = $(C_FLAGS) -isystem $(BUILD)/cupti-headers $(PAGES_FLAGS) $(LAUNCHER_FLAGS) \
             -DRECORD=CUpti_ActivityKernel13 -DVERSION=CUPTI_API_VERSION
# The analyzer spends nearly all of its time in functions whose paths never run out. Its own limit,
# 225000, takes three times as long.
TIDY_NODES ?= 75000
tidy: $(C_SOURCES:%.c=$(BUILD)/tidy/%.passed)

$(BUILD)/tidy/%.passed: %.c .clang-tidy Makefile $(PROTO_SOURCES) | cupti-headers
	@mkdir -p $(@D)
	@$(CC) $(TIDY_FLAGS) -MM -MP -MT $@ -MF $(@:.passed=.d) $<
	@clang-tidy --quiet $< -- $(TIDY_FLAGS) -Xclang -analyzer-config -Xclang max-nodes=$(TIDY_NODES) \
	    >$@ 2>&1 || { cat $@; false; }

cupti-headers: | $(BUILD)/libraries-found
	@cupti=$$($(CUPTI)) && \
	    ln -sfn "$${cupti%/bin/*}"/lib/*/site-packages/nvidia/cu13/include $(BUILD)/$@

format:
	@tools=$$($(TOOLS)) && "$${tools%/*}/clang-format" -i $(C_SOURCES) $(C_HEADERS) && \
	    "$$tools" -m ruff format -q

clean:
	rm -rf $(BUILD)
