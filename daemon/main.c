#include <stdio.h>

#include <tosa/tosa.h>

int main(void)
{
    printf("tosad %s\n", tosa_version());
    return 0;
}
