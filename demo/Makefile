# make run-demo         checks the correct halo exchange
# make run-demo_broken  checks the broken one, and succeeds if the fault is caught
# make run-tool         runs the correct one with tool.c preloaded instead of the checker
# make run-plugin       compiles plugin/trace.c with the plugin for strided views, and succeeds if its bad index is caught
#
# TYPEART_MPICC=mpicc.mpich chooses another MPI than the default.

# The toolchain on PATH, or else the one that was built in this checkout.
BIN := $(if $(shell command -v typeart),,$(dir $(lastword $(wildcard ../target/*/tree/bin/typeart))))
MPICC = $(BIN)typeart-mpicc
CFLAGS = -O2 -Wall -Wextra
PLAIN_MPICC = $(or $(TYPEART_MPICC),mpicc)
MPIRUN = $(patsubst ./%,%,$(dir $(PLAIN_MPICC)))$(subst mpicc,mpirun,$(notdir $(PLAIN_MPICC)))
RANKS = 2
ERRORS_FOUND = 66

# Open MPI needs these to run as root or with fewer cores than ranks.
export OMPI_ALLOW_RUN_AS_ROOT ?= 1
export OMPI_ALLOW_RUN_AS_ROOT_CONFIRM ?= 1
export OMPI_MCA_rmaps_base_oversubscribe ?= 1
# Shared memory is enough for one machine, and works where there is no network.
export OMPI_MCA_pml ?= ob1
export OMPI_MCA_btl ?= self,vader
export OMPI_MCA_oob_tcp_if_include ?= lo
export UCX_TLS ?= self,sm
export HYDRA_IFACE ?= lo

.PHONY: all run-demo run-demo_broken run-tool run-plugin clean

all: demo demo_broken libtool.so

demo: halo.c
	$(MPICC) $(CFLAGS) $< -o $@

demo_broken: halo.c
	$(MPICC) $(CFLAGS) -DBROKEN $< -o $@

# A tool is not instrumented itself: it only needs the runtime's headers and library.
libtool.so: tool.c
	prefix=$$($(BIN)typeart prefix) && $(PLAIN_MPICC) $(CFLAGS) -shared -fPIC $< -o $@ \
	  -I"$$prefix/include/typeart" -L"$$prefix/lib" -Wl,-rpath,"$$prefix/lib" -ltypeartRuntime

trace: plugin/trace.c plugin/strided.h
	$(BIN)typeart-clang $(CFLAGS) --typeart-plugin="binary:$$($(BIN)typeart prefix)/libexec/typeart/strided-plugin" $< -o $@

run-demo: demo
	$(BIN)typeart run -- $(MPIRUN) -np $(RANKS) ./demo

run-demo_broken: demo_broken
	$(BIN)typeart run -- $(MPIRUN) -np $(RANKS) ./demo_broken; test $$? = $(ERRORS_FOUND)

run-tool: demo libtool.so
	$(MPIRUN) -np $(RANKS) env LD_PRELOAD=./libtool.so ./demo

run-plugin: trace
	./trace
	$(BIN)typeart run -- ./trace right; test $$? = $(ERRORS_FOUND)

clean:
	rm -rf demo demo_broken trace libtool.so types.yaml typeart-report
