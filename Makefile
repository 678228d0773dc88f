# make            builds the toolchain into target/<profile>/tree
# make install    copies that tree to DESTDIR/PREFIX
# make dist       builds a tree for glibc 2.28, and packs it into a tarball and a .deb in target/dist
# make conda      packs that tree into a conda package in target/dist/conda, with rattler-build
# make demo       installs missing packages, builds, and shows a fault being caught
# make test       installs missing packages, builds, and runs all tests
# make test-aarch64 cross-builds the runtime, and tests it under qemu-user
# make bench      builds, and runs the benchmarks of docs/performance.md; takes PEER, PROGRAMS and MPI_PROGRAMS

PREFIX ?= /usr/local
PROFILE ?= release
CARGO ?= cargo
CARGO_TARGET_DIR ?= target
export PREFIX DESTDIR CARGO CARGO_TARGET_DIR

ifeq ($(filter $(PROFILE),dev release),)
$(error PROFILE is `$(PROFILE)`, but must be dev or release)
endif
PROFILE_DIR = $(if $(filter dev,$(PROFILE)),debug,release)
BUILD_DIR = $(CARGO_TARGET_DIR)
OUT = $(BUILD_DIR)/$(PROFILE_DIR)
TREE = $(OUT)/tree

PACKAGES = -p typeart-wrappers -p typeart-driver -p typeart-flang-plugin -p typeart-rt -p typeart-mpi-checker -p typeart-demo-plugin
# One checker serves every MPI. These are its other names.
MPIS = openmpi mpich intelmpi abi
WRAPPERS = clang++ flang mpicc mpic++ mpicxx mpifort
VERSION = $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
DEMO_FILES = $(addprefix demo/,Makefile CMakeLists.txt halo.c tool.c)
PLUGIN_DEMO_FILES = $(addprefix demo/plugin/,strided.h trace.c src/main.rs)

.PHONY: all install dist conda demo test test-aarch64 bench clean
.NOTPARALLEL:

all:
	@scripts/packages check build
	@command -v "$(CARGO)" >/dev/null || { echo "Missing: cargo. Install Rust 1.95 or later with rustup." >&2; exit 1; }
	$(PORTABLE) $(CARGO) build --profile $(PROFILE) --target-dir "$(BUILD_DIR)" $(PACKAGES)
	rm -rf "$(TREE)"
	install -D "$(OUT)/typeart" "$(TREE)/bin/typeart"
	install "$(OUT)/typeart-wrapper" "$(TREE)/bin/typeart-clang"
	for name in $(WRAPPERS); do ln -s typeart-clang "$(TREE)/bin/typeart-$$name"; done
	install -D -t "$(TREE)/libexec/typeart" "$(OUT)/typeart-compile" "$(OUT)/libtypeart_flang_plugin.so"
	install -D -t "$(TREE)/lib" "$(OUT)/libtypeartRuntime.so" "$(OUT)/libtypeart_mpi.so"
	for name in $(MPIS); do ln -s libtypeart_mpi.so "$(TREE)/lib/libtypeart_mpi_$$name.so"; done
	cp -R typeart-rt/include "$(TREE)"
	install -D -m 644 -t "$(TREE)/share/typeart" wrappers/share/*
	install -D -m 644 -t "$(TREE)/lib/cmake/typeart" wrappers/cmake/*
	install -D -m 644 wrappers/modulefile "$(TREE)/share/modulefiles/typeart-rs/$(VERSION)"
	install -D -m 644 -t "$(TREE)/lib/pkgconfig" wrappers/pkgconfig/*
	install -D -m 644 -t "$(TREE)/share/typeart/demo" $(DEMO_FILES)
	install -D -m 644 -t "$(TREE)/share/typeart/demo/plugin" $(PLUGIN_DEMO_FILES)
	install -D -t "$(TREE)/libexec/typeart" "$(OUT)/strided-plugin"
	install -D -m 644 -t "$(TREE)/share/doc/typeart-rs" LICENSE README.md CHANGELOG.md
	install -D -m 644 -t "$(TREE)/share/doc/typeart-rs/docs" docs/*.md
	$(call complete,bash,bash-completion/completions/typeart)
	$(call complete,zsh,zsh/site-functions/_typeart)
	$(call complete,fish,fish/vendor_completions.d/typeart.fish)
	chmod -R u=rwX,go=rX "$(TREE)"

complete = "$(OUT)/typeart" completions $(1) | install -D -m 644 /dev/stdin "$(TREE)/share/$(2)"

# `sudo make install` after `make` finds no cargo, and needs none.
install: $(if $(and $(wildcard $(TREE)/share/doc),$(shell command -v "$(CARGO)" >/dev/null || echo no cargo)),,all)
	umask 022 && mkdir -p "$$DESTDIR$$PREFIX" && cp -RP --remove-destination "$(TREE)/." "$$DESTDIR$$PREFIX"

dist conda: BUILD_DIR = $(CARGO_TARGET_DIR)/portable
dist conda: PORTABLE = scripts/portable "$(CARGO_TARGET_DIR)/portable/toolchain"

conda: all
	TYPEART_VERSION=$(VERSION) TYPEART_TREE="$$(realpath "$(TREE)")" \
	    rattler-build build --recipe installer/conda --channel conda-forge --output-dir "$(CARGO_TARGET_DIR)/dist/conda"

dist: all
	@scripts/dist "$(TREE)" "$(CARGO_TARGET_DIR)/dist"

# Unoptimised, because that builds in a fraction of the time.
demo: PROFILE = dev
demo:
	@scripts/packages install build demo
	$(MAKE) PROFILE=$(PROFILE)
	rm -rf "$(OUT)/demo" && cp -R "$(TREE)/share/typeart/demo" "$(OUT)/demo"
	PATH="$$(realpath "$(TREE)")/bin:$$PATH" $(MAKE) -j1 -C "$(OUT)/demo" run-demo run-demo_broken

test: PROFILE = dev
test:
	@scripts/packages install build test
	-scripts/with-mpi openmpi5 true && scripts/with-mpi abi true
	$(MAKE) PROFILE=$(PROFILE) PACKAGES="--workspace --all-targets"
	TYPEART_TEST_PREFIX="$$(realpath "$(TREE)")" $(CARGO) test --profile $(PROFILE)  --workspace

test-aarch64: PROFILE = dev
test-aarch64:
	@scripts/packages install build aarch64
	$(MAKE) PROFILE=$(PROFILE)
	scripts/test-aarch64 "$(TREE)" "$(CARGO_TARGET_DIR)/aarch64"

benchmark = $(CARGO) run --profile $(PROFILE) -p typeart-benches --bin bench-$(1) -- "$(TREE)"
WITH_PEER = $(if $(PEER),--peer "$(PEER)")

bench: all
	$(call benchmark,runtime) $(WITH_PEER)
	$(call benchmark,mpi)
	$(CARGO) run --profile $(PROFILE) -p typeart-benches --bin bench-scale
	$(if $(MPI_PROGRAMS),$(call benchmark,mpi) $(addprefix --folder ,$(MPI_PROGRAMS)))
	$(if $(PROGRAMS),$(call benchmark,compiler) $(WITH_PEER) $(addprefix --folder ,$(PROGRAMS)))
	$(call benchmark,compiler) $(WITH_PEER)

clean:
	$(CARGO) clean
