// Calls a function on another stack. The frame information leads a debugger back to the caller's
// stack, and unlike swapcontext the switch makes no system call.
#pragma once

#if defined(__x86_64__)
#define TILERY_DETAIL_SWITCH_STACKS \
  "push %rbp\n"                     \
  ".cfi_def_cfa_offset 16\n"        \
  ".cfi_offset %rbp, -16\n"         \
  "mov %rsp, %rbp\n"                \
  ".cfi_def_cfa_register %rbp\n"    \
  "mov %rdx, %rsp\n"                \
  "call *%rsi\n"                    \
  "leave\n"                         \
  ".cfi_def_cfa %rsp, 8\n"          \
  "ret\n"
#elif defined(__aarch64__)
#define TILERY_DETAIL_SWITCH_STACKS \
  "stp x29, x30, [sp, -16]!\n"      \
  ".cfi_def_cfa_offset 16\n"        \
  ".cfi_offset x29, -16\n"          \
  ".cfi_offset x30, -8\n"           \
  "mov x29, sp\n"                   \
  ".cfi_def_cfa_register x29\n"     \
  "mov sp, x2\n"                    \
  "blr x1\n"                        \
  "mov sp, x29\n"                   \
  "ldp x29, x30, [sp], 16\n"        \
  ".cfi_def_cfa sp, 0\n"            \
  ".cfi_restore x29\n"              \
  ".cfi_restore x30\n"              \
  "ret\n"
#endif

#if defined(TILERY_DETAIL_SWITCH_STACKS)

extern "C" [[gnu::visibility("hidden")]] void tilery_call_on_stack(void* argument,
                                                                   void (*function)(void*),
                                                                   void* top);

// The linker keeps one copy, as it does of an inline function. The .ifndef is for link-time
// optimisation, which joins the assembly of many files.
asm(".ifndef tilery_call_on_stack\n"
    ".pushsection .text.tilery_call_on_stack, \"axG\", %progbits, tilery_call_on_stack, comdat\n"
    ".weak tilery_call_on_stack\n"
    ".hidden tilery_call_on_stack\n"
    ".type tilery_call_on_stack, %function\n"
    ".balign 16\n"
    "tilery_call_on_stack:\n"
    ".cfi_startproc\n" TILERY_DETAIL_SWITCH_STACKS
    ".cfi_endproc\n"
    ".size tilery_call_on_stack, . - tilery_call_on_stack\n"
    ".popsection\n"
    ".endif\n");

#undef TILERY_DETAIL_SWITCH_STACKS

#else

/// Other processors, which are untested, stay on the caller's stack.
inline void tilery_call_on_stack(void* argument, void (*function)(void*), void* /*top*/) {
  function(argument);
}

#endif
