#include "support.h"

int main(void)
{
    return (test_text() | test_binary() | test_blocks() | test_upgrade() | test_mlir() |
            test_vgf() | test_pte() | test_detect()) != 0;
}
