module {
  tosa.variable @total = dense<[1, 2]> : tensor<2xi32>
  tosa.variable @last : tensor<2xi32>
  func.func private @twice(%x: tensor<2xi32>) -> tensor<2xi32> {
    %0 = tosa.add %x, %x : (tensor<2xi32>, tensor<2xi32>) -> tensor<2xi32>
    return %0 : tensor<2xi32>
  }
  func.func @main(%x: tensor<2xi32>, %n: tensor<i32>) -> (tensor<2xi32>, tensor<2xi32>) {
    %zero = "tosa.const"() <{values = dense<0> : tensor<i32>}> : () -> tensor<i32>
    %one = arith.constant dense<1> : tensor<i32>
    %step = func.call @twice(%x) : (tensor<2xi32>) -> tensor<2xi32>
    %start = tosa.variable_read @total : tensor<2xi32>
    %loop:2 = "tosa.while_loop"(%zero, %start) ({
    ^bb0(%i: tensor<i32>, %sum: tensor<2xi32>):
      %more = tosa.greater %n, %i : (tensor<i32>, tensor<i32>) -> tensor<i1>
      tosa.yield %more : tensor<i1>
    }, {
    ^bb0(%i: tensor<i32>, %sum: tensor<2xi32>):
      %next = tosa.add %i, %one : (tensor<i32>, tensor<i32>) -> tensor<i32>
      %added = tosa.add %sum, %step : (tensor<2xi32>, tensor<2xi32>) -> tensor<2xi32>
      tosa.yield %next, %added : tensor<i32>, tensor<2xi32>
    }) : (tensor<i32>, tensor<2xi32>) -> (tensor<i32>, tensor<2xi32>)
    tosa.variable_write @total, %loop#1 : tensor<2xi32>
    tosa.variable_write @last, %x : tensor<2xi32>
    %ran = tosa.greater %n, %zero : (tensor<i32>, tensor<i32>) -> tensor<i1>
    %a = "tosa.cond_if"(%ran, %x) ({
    ^bb0(%v: tensor<2xi32>):
      %s = tosa.sub %v, %start : (tensor<2xi32>, tensor<2xi32>) -> tensor<2xi32>
      tosa.yield %s : tensor<2xi32>
    }, {
    ^bb0(%v: tensor<2xi32>):
      tosa.yield %v : tensor<2xi32>
    }) : (tensor<i1>, tensor<2xi32>) -> tensor<2xi32>
    %b = "tosa.cond_if"(%ran) ({
      tosa.yield %a : tensor<2xi32>
    }, {
      %l = tosa.variable_read @last : tensor<2xi32>
      tosa.yield %l : tensor<2xi32>
    }) : (tensor<i1>) -> tensor<2xi32>
    return %loop#1, %b : tensor<2xi32>, tensor<2xi32>
  }
}
