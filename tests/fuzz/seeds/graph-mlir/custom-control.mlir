func.func @main(%x: tensor<2xi32>, %n: tensor<i32>) -> tensor<2xi32> {
  %zero = arith.constant dense<0> : tensor<i32>
  %one = arith.constant dense<1> : tensor<i32>
  %loop:2 = tosa.while_loop (%i = %n, %sum = %x) : (tensor<i32>, tensor<2xi32>) -> (tensor<i32>, tensor<2xi32>) {
    %more = tosa.greater %i, %zero : (tensor<i32>, tensor<i32>) -> tensor<i1>
    tosa.yield %more : tensor<i1>
  } do {
  ^bb0(%i: tensor<i32>, %sum: tensor<2xi32>):
    %next = tosa.sub %i, %one : (tensor<i32>, tensor<i32>) -> tensor<i32>
    %added = tosa.add %sum, %x : (tensor<2xi32>, tensor<2xi32>) -> tensor<2xi32>
    tosa.yield %next, %added : tensor<i32>, tensor<2xi32>
  }
  %ran = tosa.greater %n, %zero : (tensor<i32>, tensor<i32>) -> tensor<i1>
  %y = tosa.cond_if %ran (%v = %loop#1) : tensor<i1> (tensor<2xi32>) -> tensor<2xi32> {
  ^bb0(%v: tensor<2xi32>):
    tosa.yield %v : tensor<2xi32>
  } else {
  ^bb0(%v: tensor<2xi32>):
    %not = tosa.bitwise_not %v : (tensor<2xi32>) -> tensor<2xi32>
    tosa.yield %not : tensor<2xi32>
  }
  return %y : tensor<2xi32>
}
