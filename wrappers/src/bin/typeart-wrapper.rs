fn main() -> std::process::ExitCode {
    typeart_wrappers::compiler::main()
}
