/* Embeds a file's bytes in the program, between the symbols NAME and NAME_end. */
#ifndef BB_BASE_INCBIN_H
#define BB_BASE_INCBIN_H

#define BB_INCBIN(name, path)                                                                      \
    __asm__(".pushsection .rodata\n.balign 16\n" #name ":\n.incbin \"" path "\"\n" #name           \
            "_end:\n.popsection");                                                                 \
    extern const char(name)[] __attribute__((visibility("hidden")));                               \
    extern const char name##_end[] __attribute__((visibility("hidden")));

#endif
