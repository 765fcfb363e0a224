//! Start-up and a console for QEMU's mps2-an386, a Cortex-M4. On a real part, `cortex-m-rt` and a HAL do this.

use core::arch::{asm, naked_asm};
use core::fmt::{self, Write};
use core::panic::PanicInfo;

// Semihosting's operations, and its reasons to exit.
const SYS_WRITEC: usize = 0x03;
const SYS_EXIT: usize = 0x18;
const APPLICATION_EXIT: usize = 0x20026;
const RUN_TIME_ERROR: usize = 0x20023;

#[used]
#[unsafe(link_section = ".vectors")]
static VECTORS: [extern "C" fn() -> !; 3] = [reset, fault, fault];

/// Turns the FPU on and fills the statics, which must be done before any Rust runs.
#[unsafe(naked)]
#[unsafe(no_mangle)]
extern "C" fn reset() -> ! {
    naked_asm!(
        "ldr r0, =0xE000ED88; mov r1, #0xF << 20; str r1, [r0]; dsb; isb",
        "ldr r0, =data_start; ldr r1, =data_image; ldr r2, =data_end; subs r2, r0; bl memcpy",
        "ldr r0, =bss_start; movs r1, #0; ldr r2, =bss_end; subs r2, r0; bl memset",
        "b {start}",
        ".ltorg",
        start = sym start,
    )
}

extern "C" fn start() -> ! {
    stop(if crate::main().is_ok() { APPLICATION_EXIT } else { RUN_TIME_ERROR })
}

extern "C" fn fault() -> ! {
    stop(RUN_TIME_ERROR)
}

#[panic_handler]
fn panic(info: &PanicInfo) -> ! {
    print(format_args!("{info}\n"));
    stop(RUN_TIME_ERROR)
}

fn stop(reason: usize) -> ! {
    loop {
        semihost(SYS_EXIT, reason);
    }
}

pub fn print(text: fmt::Arguments) {
    struct Console;

    impl Write for Console {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            text.bytes().for_each(|byte| semihost(SYS_WRITEC, &raw const byte as usize));
            Ok(())
        }
    }

    // The console cannot fail.
    let _ = Console.write_fmt(text);
}

fn semihost(operation: usize, argument: usize) {
    // SAFETY: neither of our operations writes to memory.
    unsafe { asm!("bkpt #0xab", inout("r0") operation => _, in("r1") argument) }
}
