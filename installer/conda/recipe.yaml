# For rattler-build. It packs the tree that `make conda` has built for glibc 2.28.
context:
  version: ${{ env.get("TYPEART_VERSION") }}

package:
  name: typeart-rs
  version: ${{ version }}

source:
  path: ${{ env.get("TYPEART_TREE") }}
  use_gitignore: false

build:
  script: cp -RP bin include lib libexec share "$PREFIX"
  dynamic_linking:
    # The wrappers show the compiler where LLVM is.
    binary_relocation: false

requirements:
  run:
    - __glibc >=2.28
    - clangxx 22.1.*
    - llvm-openmp
    - libgcc

tests:
  - script:
      - echo 'int main(int count, char **words) { return count + 2147483647 == 1; }' > sum.c
      - typeart-clang --typeart-overflow sum.c -o sum
      - typeart run -- ./sum || test $? = 66
      - grep -q integer-overflow typeart-report/report.json

about:
  license: MIT
  license_file: share/doc/typeart-rs/LICENSE
  summary: Finds faults in MPI programs
