//! Runs a test's commands in a scratch folder, with the toolchain on `PATH` and MPI kept to this machine.

use crate::{TestFile, matrix::Variant};
use assert_cmd::Command;
use regex::{Captures, Regex};
use std::path::{Path, PathBuf};
use std::{env, fs, sync::LazyLock};
use tempfile::TempDir;

/// Generous, because it only has to end a hang.
const TIME_LIMIT_SECONDS: &str = "300";
const TIMED_OUT: i32 = 124;

/// Any user, any number of cores, no network.
const ONE_MACHINE: [(&str, &str); 10] = [
    ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
    ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
    ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
    ("OMPI_MCA_hwloc_base_binding_policy", "none"),
    ("OMPI_MCA_mpi_yield_when_idle", "1"),
    ("OMPI_MCA_pml", "ob1"),
    ("OMPI_MCA_btl", "self,vader"),
    ("OMPI_MCA_oob_tcp_if_include", "lo"),
    ("UCX_TLS", "self,sm"),
    ("HYDRA_IFACE", "lo"),
];

pub struct Shell<'a> {
    test: &'a TestFile,
    variant: &'a Variant,
    prefix: PathBuf,
    scratch: TempDir,
}

pub struct Outcome {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    pub fn describe(&self) -> String {
        let status = match self.status {
            TIMED_OUT => format!("still ran after {TIME_LIMIT_SECONDS} s"),
            status => format!("exit status {status}"),
        };
        format!("{status}\n--- stdout\n{}--- stderr\n{}", self.stdout, self.stderr)
    }
}

impl<'a> Shell<'a> {
    pub fn new(test: &'a TestFile, variant: &'a Variant) -> Result<Self, String> {
        let prefix = env::var_os("TYPEART_TEST_PREFIX").map_or_else(|| project().join("target/debug/tree"), Into::into);
        let prefix =
            prefix.canonicalize().ok().filter(|prefix| prefix.join("bin/typeart").exists()).ok_or_else(|| {
                format!("no toolchain in {}: run `make PROFILE=dev`, or set TYPEART_TEST_PREFIX", prefix.display())
            })?;
        let scratch = tempfile::Builder::new().prefix("typeart-test-").tempdir().map_err(|error| error.to_string())?;
        for folder in ["work", "tmp"] {
            fs::create_dir(scratch.path().join(folder)).map_err(|error| error.to_string())?;
        }
        Ok(Self { test, variant, prefix, scratch })
    }

    /// Where the commands run. It starts empty.
    pub fn folder(&self) -> PathBuf {
        self.scratch.path().join("work")
    }

    pub fn keep(self) -> PathBuf {
        self.scratch.keep()
    }

    /// Runs `script` with Bash, which stops at the first command that fails.
    pub fn run(&self, script: &str, input: &str) -> Result<Outcome, String> {
        let mut command = Command::new("timeout");
        command.args(["--kill-after=10", TIME_LIMIT_SECONDS]);
        if let Some(mpi) = self.variant.other_mpi() {
            command.arg(project().join("scripts/with-mpi")).arg(mpi);
        }
        command.args(["bash", "-e", "-o", "pipefail", "-c"]);
        command.arg(self.substitute(script)).current_dir(self.folder()).write_stdin(input);
        self.set_environment(&mut command);
        let output = command.output().map_err(|error| format!("cannot run bash: {error}"))?;
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Ok(Outcome {
            status: output.status.code().unwrap_or(-1),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        })
    }

    fn set_environment(&self, command: &mut Command) {
        for (name, _) in env::vars_os() {
            if ["TYPEART_", "MAKE", "MFLAGS"].iter().any(|start| name.to_string_lossy().starts_with(start))
                && name != "TYPEART_TEST_MPIS"
                && !name.to_string_lossy().starts_with("TYPEART_TEST_CUDA")
            {
                command.env_remove(name);
            }
        }
        for wrapper in ["mpicc", "mpicxx", "mpifort"] {
            command.env(format!("TYPEART_{}", wrapper.to_uppercase()), format!("{wrapper}.{}", self.variant.mpi()));
        }
        let path = env::var("PATH").unwrap_or_default();
        command.env("PATH", format!("{}/bin:{path}:{}/bin", self.prefix.display(), llvm().display()));
        // Cargo points this at its own libraries, which would hide those of the tree.
        command.env_remove("LD_LIBRARY_PATH").env_remove("PREFIX").env_remove("DESTDIR");
        // What is printed must not depend on how long a job takes.
        command.env("TYPEART_NO_LIVE", "1");
        // Open MPI jobs that start together race for a shared session folder.
        command.env("TMPDIR", self.scratch.path().join("tmp")).envs(ONE_MACHINE);
    }

    fn substitute(&self, script: &str) -> String {
        static NAME: LazyLock<Regex> = LazyLock::new(|| Regex::new("%(%|[a-zA-Z]+)").expect("the pattern is valid"));
        NAME.replace_all(script, |found: &Captures| self.value(&found[1]).unwrap_or_else(|| found[0].to_owned())).into()
    }

    fn value(&self, name: &str) -> Option<String> {
        let quoted = |path: &Path| format!("'{}'", path.to_string_lossy().replace('\'', r"'\''"));
        Some(match name {
            "%" => "%".to_owned(),
            "s" => quoted(&self.test.path),
            "S" => quoted(self.test.path.parent()?),
            "t" => quoted(&self.folder().join("t")),
            "prefix" => quoted(&self.prefix),
            "project" => quoted(project()),
            "runner" => quoted(&env::current_exe().ok()?),
            "clang" => quoted(&llvm().join("bin/clang")),
            "flang" => quoted(&llvm().join("bin/flang")),
            "mpirun" if self.variant.other_mpi().is_some() => "mpirun".to_owned(),
            "mpirun" => format!("mpirun.{}", self.variant.mpi()),
            _ => self.variant.substitute(name)?,
        })
    }
}

fn project() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the tests lie inside the project")
}

fn llvm() -> PathBuf {
    env::var_os("LLVM_SYS_221_PREFIX").map_or_else(|| "/usr/lib/llvm-22".into(), Into::into)
}
