fn main() {
    typeart_bridge_build::compile_bridge("typeart_llvm_ir_bridge");
}
