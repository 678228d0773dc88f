from pathlib import Path

from spack_repo.builtin.build_systems.makefile import MakefilePackage

from spack.package import (
    EnvironmentModifications,
    conflicts,
    depends_on,
    license,
    variant,
    version,
)


class TypeartRs(MakefilePackage):
    """Finds faults in MPI programs: wrong datatypes and counts, mismatches between ranks, and deadlocks."""

    # The checkout that this recipe lies in.
    git = Path(__file__).resolve().parents[6].as_uri()

    license("MIT")

    version("main", branch="main")

    variant("fortran", default=True, description="Build LLVM with Flang, for Fortran programs")

    depends_on("c", type="build")
    depends_on("cxx", type="build")
    depends_on("rust@1.95:", type="build")
    depends_on("llvm@22.1 +clang +llvm_dylib +link_llvm_dylib", type=("build", "link", "run"))
    depends_on("llvm +flang", when="+fortran", type=("build", "link", "run"))

    conflicts("platform=darwin")
    conflicts("platform=windows")

    def setup_build_environment(self, env: EnvironmentModifications) -> None:
        env.set("LLVM_SYS_221_PREFIX", self.spec["llvm"].prefix)
        env.set("CARGO_HOME", str(Path(self.stage.path) / "cargo"))

    @property
    def install_targets(self) -> list[str]:
        return ["install", f"PREFIX={self.prefix}"]
