#include <string.h>

#include "harness.h"

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "--operators") == 0) {
        print_operators(stdout);
        return 0;
    }
    int failed = test_verifier() + test_control() + test_integers() + test_floats() +
                 test_tensors() + test_pieces() + test_scaled() + test_sizes() + test_page();
    builder_free(b);
    return failed > 0;
}
