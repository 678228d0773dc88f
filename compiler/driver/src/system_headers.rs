//! Which files are system headers. Debug information does not say, so the hosted route goes by their folders.

use std::ffi::OsString;
use std::path::{self, Component, Path, PathBuf};

use inkwell::llvm_sys::core::LLVMAppendModuleInlineAsm;
use inkwell::module::Module;
use typeart_layout::embedded::LIBRARY_FOLDERS_SECTION;

const FOLDER_OPTIONS: [&str; 4] = ["-isystem", "-idirafter", "-internal-isystem", "-internal-externc-isystem"];

#[derive(Default)]
pub struct SystemHeaders {
    folders: Vec<PathBuf>,
    /// Those that the user's build named, as against the compiler and our wrapper.
    of_libraries: Vec<PathBuf>,
}

impl SystemHeaders {
    /// From a `clang -cc1` command line.
    pub fn new(arguments: &[OsString]) -> Self {
        let named_by = |options: &[&str]| -> Vec<_> {
            let named = arguments.windows(2).filter(|pair| options.iter().any(|option| pair[0] == *option));
            named.map(|pair| normalized(pair[1].as_ref())).collect()
        };
        let mut of_libraries = named_by(&FOLDER_OPTIONS[..2]);
        of_libraries.retain(|folder| !folder.ends_with("include/typeart"));
        Self { folders: named_by(&FOLDER_OPTIONS), of_libraries }
    }

    /// Lists the libraries' folders in the object file, so that a report can pass over their frames. The section is
    /// not loaded, and the linker keeps one copy of each name.
    pub fn record(&self, module: &Module) {
        for folder in &self.of_libraries {
            let bytes: String = folder.as_os_str().as_encoded_bytes().iter().map(|byte| format!("{byte},")).collect();
            let text =
                format!(".pushsection {LIBRARY_FOLDERS_SECTION},\"MS\",%progbits,1\n.byte {bytes}0\n.popsection\n");
            // SAFETY: the module is valid, and LLVM copies so many bytes of the text.
            unsafe { LLVMAppendModuleInlineAsm(module.as_mut_ptr(), text.as_ptr().cast(), text.len()) };
        }
    }

    pub fn contain(&self, file: &str) -> bool {
        let file = normalized(file.as_ref());
        self.folders.iter().any(|folder| file.starts_with(folder))
    }
}

fn normalized(path: &Path) -> PathBuf {
    let mut result = PathBuf::new();
    for component in path::absolute(path).unwrap_or_else(|_| path.into()).components() {
        match component {
            Component::ParentDir => drop(result.pop()),
            _ => result.push(component),
        }
    }
    result
}
