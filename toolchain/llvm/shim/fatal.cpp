// Takes over from LLVM where it would end the process. src/fatal.rs is the other side.

#include <llvm/Support/ErrorHandling.h>

#include <new>

extern "C" void tinsmith_on_fatal(llvm::fatal_error_handler_t error, llvm::fatal_error_handler_t outOfMemory) {
    llvm::install_fatal_error_handler(error);
    llvm::install_bad_alloc_error_handler(outOfMemory);
    // That covers only LLVM's own calls of `malloc`.
    std::set_new_handler([] { llvm::report_bad_alloc_error("new"); });
}
