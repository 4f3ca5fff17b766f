module {
  func.func @main(%arg0: tensor<1x2xi32>) -> (tensor<1x2x1xf32>, tensor<1x2x1xi64>, tensor<1x2x1xi1>) {
    %0 = "tosa.const"() <{values = dense<[[[4294967296], [-3]]]> : tensor<1x2x1xi64>}> : () -> tensor<1x2x1xi64>
    %1 = "tosa.const"() <{values = dense<"0x000000000000E03F"> : tensor<1x1x1xf64>}> : () -> tensor<1x1x1xf64>
    %2 = "tosa.const"() <{values = dense<0xFFF0000000000000> : tensor<1x1x1xf64>}> : () -> tensor<1x1x1xf64>
    %3 = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
    %4 = tosa.gather %0, %arg0 : (tensor<1x2x1xi64>, tensor<1x2xi32>) -> tensor<1x2x1xi64>
    %5 = tosa.cast %4 : (tensor<1x2x1xi64>) -> tensor<1x2x1xf64>
    %6 = tosa.mul %5, %1, %3 : (tensor<1x2x1xf64>, tensor<1x1x1xf64>, tensor<1xi8>) -> tensor<1x2x1xf64>
    %7 = tosa.cast %6 : (tensor<1x2x1xf64>) -> tensor<1x2x1xf32>
    %8 = tosa.cast %7 : (tensor<1x2x1xf32>) -> tensor<1x2x1xi64>
    %9 = tosa.greater %6, %2 : (tensor<1x2x1xf64>, tensor<1x1x1xf64>) -> tensor<1x2x1xi1>
    return %7, %8, %9 : tensor<1x2x1xf32>, tensor<1x2x1xi64>, tensor<1x2x1xi1>
  }
}
