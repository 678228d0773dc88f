//! Library functions that neither keep their pointer arguments nor hand them to the user's code.

/// What such a function does with addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Nothing,
    /// Returns new memory.
    Allocates,
    /// Returns a pointer into its first argument.
    ReturnsFirst,
    /// Copies what its second argument points to into its first, and returns a pointer into that.
    Copies,
    /// Stores a pointer into its first argument through its second.
    StoresEnd,
    /// Reads or writes any bytes, those of stored addresses included.
    TransfersBytes,
}

pub fn effect(link_name: &str) -> Option<Effect> {
    if let Some(statement) = link_name.strip_prefix("_FortranAio") {
        let may_call_user_code = statement.contains("DerivedType") || statement.contains("Namelist");
        return (!may_call_user_code).then_some(Effect::Nothing);
    }
    Some(match standard_name(link_name) {
        "printf" | "fprintf" | "sprintf" | "snprintf" | "dprintf" | "vprintf" | "vfprintf" | "vsprintf"
        | "vsnprintf" | "puts" | "fputs" | "perror" | "scanf" | "fscanf" | "sscanf" | "fopen" | "fopen64" | "open"
        | "open64" | "remove" | "rename" | "unlink" | "mkdir" | "access" | "stat" | "fstat" | "lstat" | "system"
        | "getenv" | "__assert_fail" => Effect::Nothing,
        "strlen" | "strnlen" | "strcmp" | "strncmp" | "strcasecmp" | "strncasecmp" | "strcoll" | "strspn"
        | "strcspn" | "memcmp" | "bcmp" | "bzero" | "atoi" | "atol" | "atoll" | "atof" | "strdup" | "strndup" => {
            Effect::Nothing
        }
        "time" | "ctime" | "gettimeofday" | "clock_gettime" | "getrusage" | "nanosleep" | "strftime" | "localtime"
        | "gmtime" | "mktime" | "gethostname" | "uname" | "rand_r" | "erand48" => Effect::Nothing,
        "frexp" | "frexpf" | "frexpl" | "modf" | "modff" | "modfl" | "remquo" | "remquof" | "remquol" | "sincos"
        | "sincosf" | "sincosl" | "lgamma_r" | "nan" | "nanf" | "nanl" => Effect::Nothing,
        "free" | "_ZdlPv" | "_ZdaPv" | "_ZdlPvm" | "_ZdaPvm" => Effect::Nothing,
        "malloc" | "calloc" | "aligned_alloc" | "_Znwm" | "_Znam" => Effect::Allocates,
        "memset" | "memchr" | "memrchr" | "strcpy" | "strncpy" | "stpcpy" | "stpncpy" | "strcat" | "strncat"
        | "strchr" | "strrchr" | "strstr" | "strpbrk" | "fgets" | "getcwd" => Effect::ReturnsFirst,
        "memcpy" | "memmove" | "mempcpy" => Effect::Copies,
        "strtol" | "strtoll" | "strtoul" | "strtoull" | "strtof" | "strtod" | "strtold" => Effect::StoresEnd,
        "fread" | "fwrite" | "read" | "write" | "pread" | "pwrite" => Effect::TransfersBytes,
        _ => return None,
    })
}

/// Undoes the renaming by glibc's headers: `__isoc99_sscanf`, `__memcpy_chk`.
fn standard_name(name: &str) -> &str {
    let fortified = || name.strip_prefix("__")?.strip_suffix("_chk");
    name.strip_prefix("__isoc99_").or_else(|| name.strip_prefix("__isoc23_")).or_else(fortified).unwrap_or(name)
}
