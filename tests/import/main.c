#include "support.h"

int main(void)
{
    return (test_text() | test_binary() | test_blocks() | test_upgrade()) != 0;
}
