// What LLVM's C API lacks. src/ffi.rs is the other side, and says what each function does.

#include <llvm-c/Core.h>
#include <llvm-c/TargetMachine.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/CodeGen/MachineFrameInfo.h>
#include <llvm/CodeGen/MachineFunctionPass.h>
#include <llvm/CodeGen/Passes.h>
#include <llvm/CodeGen/TargetFrameLowering.h>
#include <llvm/CodeGen/TargetRegisterInfo.h>
#include <llvm/CodeGen/TargetSubtargetInfo.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/MC/MCAsmBackend.h>
#include <llvm/MC/MCAsmInfo.h>
#include <llvm/MC/MCCodeEmitter.h>
#include <llvm/MC/MCContext.h>
#include <llvm/MC/MCObjectFileInfo.h>
#include <llvm/MC/MCObjectWriter.h>
#include <llvm/MC/MCParser/MCAsmParser.h>
#include <llvm/MC/MCParser/MCTargetAsmParser.h>
#include <llvm/MC/MCStreamer.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/SourceMgr.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/TargetParser/RISCVISAInfo.h>

using namespace llvm;

// Hands a run of bytes to Rust.
struct Sink {
    void *state;
    void (*accept)(void *state, const char *bytes, size_t length);

    void operator()(StringRef bytes) const { accept(state, bytes.data(), bytes.size()); }
};

namespace {

// Scalable vectors are spilled at their run-time size. This bound allows for 1024 bits on RISC-V, and for SVE's
// maximum.
constexpr uint64_t MaxVectorScale = 16;

// Replaces `@slot(NAME)` in inline assembly with the offset from the stack pointer of the alloca of that name.
struct ResolveSlots : MachineFunctionPass {
    static inline char ID;

    ResolveSlots() : MachineFunctionPass(ID) {}

    static std::string offset(const MachineFunction &function, StringRef name) {
        const MachineFrameInfo &frame = function.getFrameInfo();
        const TargetFrameLowering &lowering = *function.getSubtarget().getFrameLowering();
        for (int index = 0; index < frame.getObjectIndexEnd() && !lowering.hasFP(function); index++) {
            const AllocaInst *slot = frame.getObjectAllocation(index);
            if (slot && slot->getName() == name && !frame.isDeadObjectIndex(index)) {
                Register base;
                return std::to_string(lowering.getFrameIndexReference(function, index, base).getFixed());
            }
        }
        function.getFunction().getContext().emitError("cannot reach the stack operand " + name + " from sp");
        return "0";
    }

    bool runOnMachineFunction(MachineFunction &function) override {
        for (MachineBasicBlock &block : function) {
            for (MachineInstr &instruction : block) {
                if (!instruction.isInlineAsm()) continue;
                MachineOperand &operand = instruction.getOperand(InlineAsm::MIOp_AsmString);
                auto [head, rest] = StringRef(operand.getSymbolName()).split("@slot(");
                std::string text = head.str();
                while (!rest.empty()) {
                    auto [name, after] = rest.split(')');
                    std::tie(head, rest) = after.split("@slot(");
                    text += offset(function, name) + head.str();
                }
                operand.ChangeToES(function.createExternalSymbolName(text));
            }
        }
        return true;
    }
};

// Reports each finished function as a line: its name, the bytes of its frame, and what it calls.
struct ReportFrames : MachineFunctionPass {
    static inline char ID;
    Sink sink;

    explicit ReportFrames(Sink sink) : MachineFunctionPass(ID), sink(sink) {}

    // LLVM's own figure leaves out all that the code takes after the prologue or by a run-time amount.
    static uint64_t frameBytes(const MachineFunction &function) {
        const MachineFrameInfo &frame = function.getFrameInfo();
        const TargetFrameLowering &lowering = *function.getSubtarget().getFrameLowering();
        const Align alignment = lowering.getStackAlign();
        uint64_t bytes = frame.getStackSize(), scalable = 0;
        if (!lowering.hasReservedCallFrame(function)) bytes += alignTo(frame.getMaxCallFrameSize(), alignment);
        // The shortest way to load a small number on x86 is to push it and pop it.
        if (function.getTarget().getTargetTriple().isX86() && function.getFunction().hasMinSize()) bytes += 8;
        if (function.getSubtarget().getRegisterInfo()->hasStackRealignment(function)) {
            bytes += frame.getMaxAlign().value();
        }
        for (int index = 0; index < frame.getObjectIndexEnd(); index++) {
            if (frame.getStackID(index) != TargetStackID::Default && !frame.isDeadObjectIndex(index)) {
                scalable += alignTo(frame.getObjectSize(index), alignment);
            }
        }
        return scalable ? bytes + scalable * MaxVectorScale + alignment.value() : bytes;
    }

    // A call through a register names nothing, and is given as `?`.
    static StringRef callee(const MachineInstr &call) {
        for (const MachineOperand &operand : call.operands()) {
            if (operand.isGlobal()) return operand.getGlobal()->getName();
            if (operand.isSymbol()) return operand.getSymbolName();
        }
        return "?";
    }

    bool runOnMachineFunction(MachineFunction &function) override {
        std::string line = function.getName().str() + '\t' + std::to_string(frameBytes(function));
        for (const MachineBasicBlock &block : function) {
            for (const MachineInstr &instruction : block.instrs()) {
                if (instruction.isCall() && !instruction.isBundle()) line += '\t' + callee(instruction).str();
            }
        }
        // These include the functions that are called through a register, as in the large code model.
        for (const BasicBlock &block : function.getFunction()) {
            for (const Instruction &instruction : block) {
                const auto *call = dyn_cast<CallBase>(&instruction);
                const Function *target = call ? call->getCalledFunction() : nullptr;
                if (target && !target->isDeclaration()) line += '\t' + target->getName().str();
                if (!call) continue;
                // A function that is passed to another is called back, and is given after a `&`.
                for (const Value *argument : call->args()) {
                    if (isa<Function>(argument)) line += "\t&" + argument->getName().str();
                }
            }
        }
        sink(line);
        return false;
    }
};

// LLVM's code generator, with our two passes put in as it is assembled.
struct CodeGenerator : legacy::PassManager {
    Sink frames;
    const AnalysisID freeFunctionID = std::unique_ptr<Pass>(createFreeMachineFunctionPass())->getPassID();

    explicit CodeGenerator(Sink frames) : frames(frames) {}

    void add(Pass *pass) override {
        const AnalysisID id = pass->getPassID();
        // Shrink-wrapping does not see `@slot`, and might release the frame before assembly that reads it.
        if (id == &ShrinkWrapID) return delete pass;
        if (id == freeFunctionID) PassManager::add(new ReportFrames(frames));
        PassManager::add(pass);
        if (id == &PrologEpilogCodeInserterID) PassManager::add(new ResolveSlots);
    }
};

std::unique_ptr<MCSubtargetInfo> subtarget(LLVMTargetRef target, const char *triple, StringRef cpu, StringRef features) {
    const Target &backend = *reinterpret_cast<const Target *>(target);
    return std::unique_ptr<MCSubtargetInfo>(backend.createMCSubtargetInfo(Triple(triple), cpu, features));
}

// Passes an operand of at most 32 bits through empty assembly, so that its user knows nothing of it.
void hide(Use &operand, bool isSigned = false) {
    IRBuilder<> builder(cast<Instruction>(operand.getUser()));
    Type *word = builder.getInt32Ty();
    const bool isFloat = operand->getType()->isFloatTy();
    Value *bits = isFloat ? builder.CreateBitCast(operand, word) : builder.CreateIntCast(operand, word, isSigned);
    bits = builder.CreateCall(InlineAsm::get(FunctionType::get(word, word, false), "", "=r,0", false), bits);
    operand = isFloat ? builder.CreateBitCast(bits, operand->getType()) : bits;
}

TargetMachine &unwrap(LLVMTargetMachineRef machine) { return *reinterpret_cast<TargetMachine *>(machine); }

} // namespace

extern "C" {

void tinsmith_known_names(LLVMTargetRef target, const char *triple, Sink cpus, Sink features) {
    const auto info = subtarget(target, triple, "", "");
    for (const SubtargetSubTypeKV &cpu : info->getAllProcessorDescriptions()) cpus(cpu.Key);
    for (const SubtargetFeatureKV &feature : info->getAllProcessorFeatures()) features(feature.Key);
}

void tinsmith_enabled_features(LLVMTargetRef target, const char *triple, const char *cpu, const char *features,
                               Sink enabled) {
    const auto info = subtarget(target, triple, cpu, features);
    for (const SubtargetFeatureKV &feature : info->getEnabledProcessorFeatures()) enabled(feature.Key);
}

void tinsmith_check_riscv_extensions(unsigned bits, const char *features, Sink problem) {
    std::vector<std::string> extensions;
    for (StringRef feature : split(features, ',')) {
        if (RISCVISAInfo::isSupportedExtensionFeature(feature)) extensions.push_back("+" + feature.str());
    }
    if (Error error = RISCVISAInfo::parseFeatures(bits, extensions).takeError()) problem(toString(std::move(error)));
}

void tinsmith_configure(LLVMTargetMachineRef machine, bool hardFloat) {
    TargetOptions &options = unwrap(machine).Options;
    options.FloatABIType = hardFloat ? FloatABI::Hard : FloatABI::Soft;
    options.FunctionSections = true;
    options.DataSections = true;
    // Symbols that share a section's name still get a section each, so the linker can drop any one.
    options.SeparateNamedSections = true;
    options.AllowFPOpFusion = FPOpFusion::Strict;
    // Arm's own model gives even a `nounwind` function an entry in .ARM.exidx.
    const_cast<MCAsmInfo *>(unwrap(machine).getMCAsmInfo())->setExceptionsType(ExceptionHandling::DwarfCFI);
}

void tinsmith_erase_named_metadata(LLVMModuleRef module) {
    for (NamedMDNode &node : make_early_inc_range(llvm::unwrap(module)->named_metadata())) node.eraseFromParent();
}

void tinsmith_hide_float_choices(LLVMModuleRef module) {
    for (Function &function : *llvm::unwrap(module)) {
        for (Instruction &instruction : instructions(function)) {
            if (!instruction.getType()->isFloatTy()) continue;
            // A copy of a sign onto a constant becomes such a choice, and so does the conversion of a comparison.
            const auto *intrinsic = dyn_cast<IntrinsicInst>(&instruction);
            if (isa<SelectInst>(instruction) || (intrinsic && intrinsic->getIntrinsicID() == Intrinsic::copysign)) {
                for (Use &operand : instruction.operands()) {
                    if (isa<ConstantFP>(operand)) hide(operand);
                }
            } else if (isa<SIToFPInst, UIToFPInst>(instruction)) {
                Use &integer = instruction.getOperandUse(0);
                if (integer->getType()->getIntegerBitWidth() <= 32) hide(integer, isa<SIToFPInst>(instruction));
            }
        }
    }
}

void tinsmith_emit(LLVMTargetMachineRef machine, LLVMModuleRef module, bool assembly, Sink file, Sink frames) {
    SmallString<0> bytes;
    raw_svector_ostream stream(bytes);
    {
        CodeGenerator generator(frames);
        const auto type = assembly ? CodeGenFileType::AssemblyFile : CodeGenFileType::ObjectFile;
        if (unwrap(machine).addPassesToEmitFile(generator, stream, nullptr, type)) {
            return llvm::unwrap(module)->getContext().emitError("this LLVM cannot write files for the target");
        }
        generator.run(*llvm::unwrap(module));
    }
    file(bytes);
}

void tinsmith_assemble(LLVMTargetMachineRef reference, const char *text, size_t length, Sink object, Sink problems) {
    const TargetMachine &machine = unwrap(reference);
    const Target &backend = machine.getTarget();
    const MCSubtargetInfo &core = *machine.getMCSubtargetInfo();
    const MCTargetOptions &options = machine.Options.MCOptions;

    SourceMgr source;
    source.AddNewSourceBuffer(MemoryBuffer::getMemBufferCopy(StringRef(text, length)), SMLoc());
    static constexpr auto report = [](const SMDiagnostic &problem, void *sink) {
        (*static_cast<Sink *>(sink))((problem.getMessage() + ": " + problem.getLineContents().trim()).str());
    };
    source.setDiagHandler(report, &problems);
    MCContext context(machine.getTargetTriple(), machine.getMCAsmInfo(), machine.getMCRegisterInfo(), &core, &source,
                      &options);
    context.setDiagnosticHandler([&](const SMDiagnostic &problem, auto &&...) { report(problem, &problems); });
    const std::unique_ptr<MCObjectFileInfo> format(backend.createMCObjectFileInfo(context, false));
    context.setObjectFileInfo(format.get());

    SmallString<0> bytes;
    raw_svector_ostream stream(bytes);
    std::unique_ptr<MCAsmBackend> layout(backend.createMCAsmBackend(core, *machine.getMCRegisterInfo(), options));
    std::unique_ptr<MCCodeEmitter> encoder(backend.createMCCodeEmitter(*machine.getMCInstrInfo(), context));
    std::unique_ptr<MCObjectWriter> writer = layout->createObjectWriter(stream);
    const std::unique_ptr<MCStreamer> streamer(backend.createMCObjectStreamer(
        machine.getTargetTriple(), context, std::move(layout), std::move(writer), std::move(encoder), core));
    const std::unique_ptr<MCAsmParser> parser(createMCAsmParser(source, context, *streamer, *machine.getMCAsmInfo()));
    const std::unique_ptr<MCTargetAsmParser> instructions(
        backend.createMCAsmParser(core, *parser, *machine.getMCInstrInfo(), options));
    parser->setTargetParser(*instructions);
    if (parser->Run(false)) return problems("the assembler failed");
    object(bytes);
}
}
