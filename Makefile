# make            builds the toolchain into target/<profile>/tree
# make install    copies that tree to DESTDIR/PREFIX
# make demo       installs missing packages, builds, and shows a fault being caught
# make test       installs missing packages, builds, and runs all tests

PREFIX ?= /usr/local
PROFILE ?= release
CARGO ?= cargo
CARGO_TARGET_DIR ?= target
export PREFIX DESTDIR

ifeq ($(filter $(PROFILE),dev release),)
$(error PROFILE is `$(PROFILE)`, but must be dev or release)
endif
PROFILE_DIR = $(if $(filter dev,$(PROFILE)),debug,release)
OUT = $(CARGO_TARGET_DIR)/$(PROFILE_DIR)
TREE = $(OUT)/tree

PACKAGES = -p typeart-wrappers $(if $(wildcard compiler/driver),-p typeart-driver) $(if $(wildcard typeart-rt),-p typeart-rt)
WRAPPERS = clang++ flang mpicc mpic++ mpicxx mpifort

.PHONY: all install demo test clean
.NOTPARALLEL:

all:
	@scripts/packages check build
	$(CARGO) build --profile $(PROFILE) $(PACKAGES)
	rm -rf "$(TREE)"
	install -D "$(OUT)/typeart" "$(TREE)/bin/typeart"
	$(if $(wildcard wrappers/src/bin/typeart-wrapper.rs),install "$(OUT)/typeart-wrapper" "$(TREE)/bin/typeart-clang")
	for name in $(WRAPPERS); do ln -s typeart-clang "$(TREE)/bin/typeart-$$name"; done
	$(if $(wildcard compiler/driver),install -D "$(OUT)/typeart-compile" "$(TREE)/libexec/typeart/typeart-compile")
	$(if $(wildcard typeart-rt),install -D -t "$(TREE)/lib" "$(OUT)/libtypeartRuntime.so")
	$(if $(wildcard typeart-rt/include),cp -R typeart-rt/include "$(TREE)")
	$(if $(wildcard wrappers/share/*),install -D -m 644 -t "$(TREE)/share/typeart" wrappers/share/*)
	$(if $(wildcard wrappers/cmake/*),install -D -m 644 -t "$(TREE)/lib/cmake/typeart" wrappers/cmake/*)
	$(if $(wildcard wrappers/pkgconfig/*),install -D -m 644 -t "$(TREE)/lib/pkgconfig" wrappers/pkgconfig/*)
	CARGO="$(CARGO)" scripts/build-checkers $(PROFILE) "$(OUT)" "$(TREE)/lib"

install: all
	umask 022 && mkdir -p "$$DESTDIR$$PREFIX" && cp -RP --remove-destination "$(TREE)/." "$$DESTDIR$$PREFIX"

test: PROFILE = dev
test:
	@scripts/packages install build test
	$(MAKE) PROFILE=$(PROFILE) PACKAGES="--workspace --all-targets"
	TYPEART_TEST_PREFIX="$$(realpath "$(TREE)")" $(CARGO) test --profile $(PROFILE) --workspace --no-fail-fast

clean:
	$(CARGO) clean
