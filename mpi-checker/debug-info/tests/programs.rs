//! GCC builds the programs in `programs/` as libraries, which run in this process. Each call of `MPI_Probe` asks about
//! a buffer, and a comment on its line has the answer: all of it behind `is:`, or a part behind `has:`.

use std::cell::{Cell, RefCell};
use std::ffi::{CStr, CString, c_int};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use object::{Object, ObjectSection};
use tempfile::TempDir;
use typeart_debug_info::{DebugInfo, Description, Question, Record, Unknown};

const PROGRAMS: [(&str, &[&str]); 3] = [
    ("gcc", &["variables.c"]),
    ("g++", &["containers.cpp"]),
    ("gfortran -w -fallow-argument-mismatch", &["grid.F90", "arrays.F90"]),
];

#[repr(C)]
struct Block(usize, usize);

thread_local! {
    static INFO: RefCell<DebugInfo> = RefCell::default();
    static BLOCK_AT: Cell<Option<extern "C" fn(usize) -> Block>> = const { Cell::new(None) };
    static ANSWERS: RefCell<Vec<(usize, Result<Record, Unknown>)>> = const { RefCell::new(Vec::new()) };
}

extern "C" fn ask(address: usize, line: c_int, return_address: usize) {
    let heap = |address| BLOCK_AT.get().map(|find| find(address)).map(|it| it.0..it.1).filter(|it| !it.is_empty());
    let question = Question {
        is_single: false,
        is_mixed: false,
        address,
        is_written: false,
        procedure: "MPI_Probe",
        argument: 0,
        datatype: "",
        return_address,
        heap: &heap,
    };
    let answer = INFO.with_borrow_mut(|info| info.find(question));
    ANSWERS.with_borrow_mut(|answers| answers.push((line as usize, answer)));
}

fn answers(library: &Path) -> Vec<(usize, Result<Record, Unknown>)> {
    // After a `dlopen` in another thread, the loader may not tell where thread-local variables are.
    static ALONE: Mutex<()> = Mutex::new(());
    let _alone = ALONE.lock();
    let path = CString::new(library.as_os_str().as_bytes()).unwrap();
    // SAFETY: `probe.c` defines these two functions so.
    unsafe {
        let handle = libc::dlopen(path.as_ptr(), libc::RTLD_NOW);
        assert!(!handle.is_null(), "{:?}", CStr::from_ptr(libc::dlerror()));
        let [block_at, start] = [c"block_at", c"start"].map(|name| libc::dlsym(handle, name.as_ptr()));
        BLOCK_AT.set(Some(std::mem::transmute::<*mut libc::c_void, extern "C" fn(usize) -> Block>(block_at)));
        std::mem::transmute::<*mut libc::c_void, extern "C" fn(extern "C" fn(usize, c_int, usize))>(start)(ask);
    }
    ANSWERS.take()
}

fn text(answer: &Result<Record, Unknown>) -> String {
    let Ok(Record { bytes, description, .. }) = answer else { return "unknown".into() };
    let Description { views, name, storage, language, is_constant, .. } = description;
    let constant = if *is_constant { "constant " } else { "" };
    let mut text = format!("{} {constant}{name}, {bytes} bytes", format!("{storage:?}").to_lowercase());
    for view in views {
        text += &format!(", {}{}", view.element.name(*language), if view.count.is_none() { "..." } else { "" });
        text.extend((view.offset > 0).then(|| format!(" at {}", view.offset)));
    }
    text
}

fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/programs").join(name)
}

fn shell(folder: &Path, script: &str) {
    let output = Command::new("sh").args(["-ec", script]).current_dir(folder).output().unwrap();
    assert!(output.status.success(), "{script}\n{}", String::from_utf8_lossy(&output.stderr));
}

/// Makes `lib.so`, and then runs the script `afterwards`.
fn build((compiler, files): (&str, &[&str]), flags: &str, afterwards: &str) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let quoted = |name: &&str| format!("'{}' ", source(name).display());
    let wrapped = ["malloc", "free", "_Znwm", "_Znam", "_ZdlPvm", "_ZdaPv"].map(|name| format!(",--wrap={name}"));
    let (probe, files, wrapped) = (quoted(&"probe.c"), files.iter().map(quoted).collect::<String>(), wrapped.concat());
    let script = format!(
        "gcc -fPIC -c {probe}\n{compiler} -fPIC {flags} -c {files}\n\
         {compiler} -shared {flags} *.o -Wl,-Bsymbolic{wrapped} -o lib.so\n{afterwards}"
    );
    shell(folder.path(), &script);
    folder
}

fn check(program: (&str, &[&str]), flags: &str, afterwards: &str) {
    let folder = build(program, flags, afterwards);
    let answers = answers(&folder.path().join("lib.so"));
    let file = program.1[program.1.len() - 1];
    let lines = fs::read_to_string(source(file)).unwrap();
    let mut faults = String::new();
    for (number, line) in (1..).zip(lines.lines()) {
        let Some((marker, (_, expected))) = [" is: ", " has: "].iter().find_map(|it| Some((it, line.split_once(it)?)))
        else {
            continue;
        };
        let found = answers.iter().find(|(line, _)| *line == number).map_or("no call".into(), |(_, it)| text(it));
        if found != expected && !(*marker == " has: " && found.contains(expected)) {
            faults += &format!("{file}:{number}: expected `{expected}`, found `{found}`\n");
        }
    }
    assert!(faults.is_empty(), "with {flags} {afterwards}\n{faults}");
}

#[test]
fn variables_and_pointers_of_c() {
    ["-g -O0", "-g -O2"].into_iter().for_each(|flags| check(PROGRAMS[0], flags, ""));
}

#[test]
fn containers_of_cxx() {
    ["-g -O0", "-g -O2"].into_iter().for_each(|flags| check(PROGRAMS[1], flags, ""));
}

#[test]
fn arrays_of_fortran() {
    ["-g -O0", "-g -O2"].into_iter().for_each(|flags| check(PROGRAMS[2], flags, ""));
}

#[test]
fn older_compressed_and_link_time_dwarf() {
    for flags in ["-O2 -gdwarf-4 -fdebug-types-section", "-O2 -g -gz", "-O2 -g -flto"] {
        check(PROGRAMS[0], flags, "");
    }
}

#[test]
fn separate_debug_files() {
    let split = "mkdir .debug; objcopy --only-keep-debug lib.so .debug/lib.debug
                 objcopy --strip-all --add-gnu-debuglink=.debug/lib.debug lib.so";
    check(PROGRAMS[0], "-O2 -g", split);
    check(PROGRAMS[0], "-O2 -g -Wl,--build-id=none", split);
    check(PROGRAMS[0], "-O2 -g", "cp lib.so twin.so; dwz -m common.debug lib.so twin.so");
}

#[test]
fn split_dwarf() {
    check(PROGRAMS[2], "-O2 -g -gsplit-dwarf", "");
    check(PROGRAMS[0], "-O2 -g -gsplit-dwarf -fdebug-types-section", "");
    check(PROGRAMS[0], "-O2 -gdwarf-4 -gsplit-dwarf", "dwp -e lib.so; rm *.dwo");
}

#[test]
fn another_builds_debug_file_is_not_read() {
    let script = "objcopy --only-keep-debug lib.so lib.debug; objcopy --strip-all --add-gnu-debuglink=lib.debug lib.so";
    let [folder, other] = ["-O2 -g", "-O0 -g"].map(|flags| build(PROGRAMS[0], flags, script));
    fs::copy(other.path().join("lib.debug"), folder.path().join("lib.debug")).unwrap();
    let answers = answers(&folder.path().join("lib.so"));
    assert!(!answers.is_empty() && answers.iter().all(|(_, it)| matches!(it, Err(Unknown::NoDebugInfo))));
}

#[test]
fn damaged_debug_information_is_no_crash() {
    let folder = build(PROGRAMS[0], "-O2 -g", "");
    let whole = fs::read(folder.path().join("lib.so")).unwrap();
    let elf = object::File::parse(&*whole).unwrap();
    let sections = elf.sections().filter(|section| section.name().unwrap().starts_with(".debug"));
    let places: Vec<u64> =
        sections.filter_map(|it| it.file_range()).flat_map(|(start, size)| start..start + size).collect();
    let mut state = 1_u64;
    let mut random = || {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) as usize
    };
    let (mut typed, mut unknown) = (0, 0);
    for round in 0..200 {
        let mut damaged = whole.clone();
        (0..1 + round % 16).for_each(|_| damaged[places[random() % places.len()] as usize] = random() as u8);
        let path = folder.path().join(format!("{round}.so"));
        fs::write(&path, damaged).unwrap();
        answers(&path).iter().for_each(|(_, answer)| *(if answer.is_ok() { &mut typed } else { &mut unknown }) += 1);
    }
    assert!(typed > 200 && unknown > 600, "{typed} typed, {unknown} unknown");
}
