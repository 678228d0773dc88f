# shellcheck shell=bash
# Sets `cuda` to a CUDA toolkit: the one that TYPEART_TEST_CUDA names, or a stand-in that is built here.
# shellcheck disable=SC2034 # The tests use these variables.
parts=$(dirname "${BASH_SOURCE[0]}")
cuda=${TYPEART_TEST_CUDA:-$PWD/cuda}
cuda_flags=(--cuda-path="$cuda" -Wno-unknown-cuda-version)
stand_in_flags=(--cuda-host-only -nocudainc -nocudalib -Xclang -target-sdk-version=12.0)
if [ -z "${TYPEART_TEST_CUDA-}" ]; then
    mkdir -p "$cuda"/{bin,include,lib64,nvvm/libdevice}
    cp "$parts/cuda_runtime.h" "$cuda/include"
    cc -shared -fPIC "$parts/driver.c" -Wl,-soname,libcuda.so.1 -o "$cuda/lib64/libcuda.so.1"
    ln -s libcuda.so.1 "$cuda/lib64/libcuda.so"
    cc -std=c2x -c -fPIC "$parts/runtime.c" -o runtime.o
    cc -shared runtime.o -o "$cuda/lib64/libcudart.so"
    ar rc "$cuda/lib64/libcudart_static.a" runtime.o
    ar rc "$cuda/lib64/libcudadevrt.a"
    cuda_flags=("${stand_in_flags[@]}")
fi
export LD_LIBRARY_PATH=$cuda/lib64${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
shared_runtime=(-isystem "$cuda/include" -L "$cuda/lib64" -lcudart)
static_runtime=(-isystem "$cuda/include" -L "$cuda/lib64" -lcudart_static -ldl -lrt -lpthread)
cc -c "$parts/aware_mpi.c"

# judge SOURCE MARKER COMMAND...: the job's errors and warnings are exactly those that `// MARKER: CHECK` comments name.
judge() {
    rm -rf report
    typeart run --report-dir report "${@:3}" || [ $? = 66 ]
    awk -v marker="// $2: " 'index($0, marker) { print FNR, $NF }' "$1" | sort -u >expected
    jq -r '.findings[] | select(.severity != "note") | "\(.location.line) \(.check)"' report/report.json | sort -u >found
    diff expected found
}
