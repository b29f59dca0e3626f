/* Builds with different FRAME_BYTES have the same code addresses and different unwind tables. */
#ifndef FRAME_BYTES
#define FRAME_BYTES 256
#endif

void call_back(void (*function)(void))
{
    char frame[FRAME_BYTES];
    function();
    __asm__ volatile("" : : "r"(frame) : "memory");
}
