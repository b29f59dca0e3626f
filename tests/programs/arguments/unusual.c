/* Calls a function that recurses, and one of assembly.S. */
void in_assembly(long key);

static volatile int sink;

__attribute__((noipa)) void descend(int depth)
{
    if (depth)
        descend(depth - 1);
    sink++;
}

int main(void)
{
    descend(3);
    in_assembly(7);
    return 0;
}
