"builtin.module"() ({
  "func.func"() <{arg_attrs = [{tosa.tensor_name = "signal"}], function_type = (tensor<1x1x4xf32>) -> (tensor<1x1x3xf32>, tensor<1x1x3xf16>), res_attrs = [{tosa.tensor_name = "real"}, {tosa.tensor_name = "imaginary"}], sym_name = "main"}> ({
  ^bb0(%arg0: tensor<1x1x4xf32>):
    %0:2 = "tosa.rfft2d"(%arg0) <{local_bound = false}> : (tensor<1x1x4xf32>) -> (tensor<1x1x3xf32>, tensor<1x1x3xf32>)
    %1 = "tosa.const"() <{values = dense<"0x003C00400038"> : tensor<1x1x3xf16>}> : () -> tensor<1x1x3xf16>
    %2 = "tosa.cast"(%0#1) : (tensor<1x1x3xf32>) -> tensor<1x1x3xf16>
    %3 = "tosa.maximum"(%2, %1) <{nan_mode = #tosa.nan_mode<PROPAGATE>}> : (tensor<1x1x3xf16>, tensor<1x1x3xf16>) -> tensor<1x1x3xf16>
    "func.return"(%0#0, %3) : (tensor<1x1x3xf32>, tensor<1x1x3xf16>) -> ()
  }) : () -> ()
}) : () -> ()
