!pixel = !quant.uniform<i8:f32, 0.5:-1>
!score = !quant.uniform<i8<-127:127>:f32, 2.500000e-01:3>
#conv = loc("net/conv"("model.py":12:4))
module attributes {tf_saved_model.semantics, tfl.description = "a {note}"} {
  func.func @serve(%arg0: tensor<?x2x2x1x!pixel> {tf_saved_model.index_path = ["picture"]} loc(unknown)) -> (tensor<?x2x!score> {tf_saved_model.index_path = ["scores"]}) {
    %0 = "tosa.const"() <{values = dense<"0x01020304FF00FF00"> : tensor<2x2x2x1xi8>}> : () -> tensor<2x2x2x1x!quant.uniform<i8:f32:0, {0.5,0.25}>>
    %1 = "tosa.const"() <{values = dense<[10, -10]> : tensor<2xi32>}> : () -> tensor<2xi32>
    %2 = "tosa.const"() <{values = dense<-1> : tensor<1xi8>}> : () -> tensor<1xi8>
    %3 = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
    %4 = tosa.conv2d %arg0, %0, %1, %2, %3 {acc_type = i32, dilation = array<i64: 1, 1>, pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 1, 1>} : (tensor<?x2x2x1x!pixel>, tensor<2x2x2x1x!quant.uniform<i8:f32:0, {0.5,0.25}>>, tensor<2xi32>, tensor<1xi8>, tensor<1xi8>) -> tensor<?x1x1x2xi32> loc(#conv)
    %5 = "tosa.const"() <{values = dense<1073741824> : tensor<2xi32>}> : () -> tensor<2xi32>
    %6 = "tosa.const"() <{values = dense<[30, 31]> : tensor<2xi8>}> : () -> tensor<2xi8>
    %7 = "tosa.const"() <{values = dense<0> : tensor<1xi32>}> : () -> tensor<1xi32>
    %8 = "tosa.const"() <{values = dense<3> : tensor<1xi8>}> : () -> tensor<1xi8>
    %9 = tosa.rescale %4, %5, %6, %7, %8 {input_unsigned = false, output_unsigned = false, per_channel = true, rounding_mode = "DOUBLE_ROUND", scale32 = true} : (tensor<?x1x1x2xi32>, tensor<2xi32>, tensor<2xi8>, tensor<1xi32>, tensor<1xi8>) -> tensor<?x1x1x2x!score> loc(fused[#conv, "net/scale"])
    %10 = tosa.clamp %9 {max_val = 127 : i8, min_val = -3 : i8} : (tensor<?x1x1x2x!score>) -> tensor<?x1x1x2x!score> loc(#relu)
    %11 = tosa.const_shape {values = dense<[-1, 2]> : tensor<2xindex>} : () -> !tosa.shape<2>
    %12 = tosa.reshape %10, %11 : (tensor<?x1x1x2x!score>, !tosa.shape<2>) -> tensor<?x2x!score>
    return %12 : tensor<?x2x!score>
  }
}
#relu = loc(callsite("model.py":13:4 at "train.py":90:0))
