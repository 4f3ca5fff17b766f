module {
  func.func @main(%arg0: tensor<1x2x2xf32> {tosa.tensor_name = "x"}) -> (tensor<1x2x2xf32> {tosa.tensor_name = "y"}, tensor<1x2xi32> {tosa.tensor_name = "best"}) {
    %0 = tosa.const values(dense_resource<weights> : tensor<1x2x2xf32>) : () -> tensor<1x2x2xf32>
    %1 = tosa.const values(dense<0.000000e+00> : tensor<1xf32>) : () -> tensor<1xf32>
    %2 = tosa.matmul %arg0, %0, %1, %1 : (tensor<1x2x2xf32>, tensor<1x2x2xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x2x2xf32>
    %3 = tosa.clamp %2 min_val(0xFF800000 : f32) max_val(6.000000e+00 : f32) nan_mode<IGNORE> : (tensor<1x2x2xf32>) -> tensor<1x2x2xf32>
    %4 = tosa.transpose %3 perms([0, 2, 1]) : (tensor<1x2x2xf32>) -> tensor<1x2x2xf32>
    %5 = tosa.const values(dense<[[[true, true], [false, true]]]> : tensor<1x2x2xi1>) : () -> tensor<1x2x2xi1>
    %6 = tosa.select %5, %4, %arg0 : (tensor<1x2x2xi1>, tensor<1x2x2xf32>, tensor<1x2x2xf32>) -> tensor<1x2x2xf32>
    %7 = tosa.argmax %6 axis(2) : (tensor<1x2x2xf32>) -> tensor<1x2xi32>
    return %6, %7 : tensor<1x2x2xf32>, tensor<1x2xi32>
  }
}

{-#
  dialect_resources: {
    builtin: {
      weights: "0x040000000000803F00000040000080BF0000003F"
    }
  }
#-}
