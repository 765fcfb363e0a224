module @jit_real_functions attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @main(%arg0: tensor<12xf32>, %arg1: tensor<12xf32>) -> (tensor<23xf32> {jax.result_info = "result[0][0]"}, tensor<23xf32> {jax.result_info = "result[0][1]"}, tensor<23xf32> {jax.result_info = "result[0][2]"}, tensor<23xf32> {jax.result_info = "result[0][3]"}, tensor<23xf32> {jax.result_info = "result[0][4]"}, tensor<23xf32> {jax.result_info = "result[0][5]"}, tensor<23xf32> {jax.result_info = "result[0][6]"}, tensor<23xf32> {jax.result_info = "result[0][7]"}, tensor<23xf32> {jax.result_info = "result[0][8]"}, tensor<23xf32> {jax.result_info = "result[0][9]"}, tensor<23xf32> {jax.result_info = "result[0][10]"}, tensor<23xf32> {jax.result_info = "result[0][11]"}, tensor<23xf32> {jax.result_info = "result[0][12]"}, tensor<23xf32> {jax.result_info = "result[0][13]"}, tensor<23xf32> {jax.result_info = "result[0][14]"}, tensor<23xf32> {jax.result_info = "result[0][15]"}, tensor<23xf32> {jax.result_info = "result[0][16]"}, tensor<23xf32> {jax.result_info = "result[0][17]"}, tensor<23xf32> {jax.result_info = "result[0][18]"}, tensor<23xf32> {jax.result_info = "result[0][19]"}, tensor<23xf32> {jax.result_info = "result[0][20]"}, tensor<23xf32> {jax.result_info = "result[0][21]"}, tensor<23xf32> {jax.result_info = "result[0][22]"}, tensor<23xf32> {jax.result_info = "result[0][23]"}, tensor<23xf32> {jax.result_info = "result[0][24]"}, tensor<23xf32> {jax.result_info = "result[0][25]"}, tensor<23xf32> {jax.result_info = "result[0][26]"}, tensor<23xf32> {jax.result_info = "result[0][27]"}, tensor<23xf32> {jax.result_info = "result[0][28]"}, tensor<23xf32> {jax.result_info = "result[0][29]"}, tensor<23xf32> {jax.result_info = "result[0][30]"}, tensor<23xi1> {jax.result_info = "result[0][31]"}, tensor<23xf32> {jax.result_info = "result[1][0]"}, tensor<23xf32> {jax.result_info = "result[1][1]"}, tensor<23xf32> {jax.result_info = "result[1][2]"}, tensor<23xf32> {jax.result_info = "result[1][3]"}, tensor<23xf32> {jax.result_info = "result[1][4]"}, tensor<23xf32> {jax.result_info = "result[1][5]"}, tensor<23xi1> {jax.result_info = "result[1][6]"}, tensor<23xi1> {jax.result_info = "result[1][7]"}, tensor<12xf32> {jax.result_info = "result[2][0]"}, tensor<12xi32> {jax.result_info = "result[2][1]"}, tensor<12xf32> {jax.result_info = "result[2][2]"}, tensor<23xf32> {jax.result_info = "result[2][3]"}) {
    %cst = stablehlo.constant dense<[0.000000e+00, -0.000000e+00, 1.000000e+00, -1.000000e+00, 5.000000e-01, 2.500000e+00, 3.000000e+01, -3.000000e+01, 0x7F800000, 0xFF800000, 0x7FC00000]> : tensor<11xf32>
    %cst_0 = stablehlo.constant dense<3.000000e+00> : tensor<f32>
    %0 = stablehlo.broadcast_in_dim %cst_0, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %1 = stablehlo.multiply %arg0, %0 : tensor<12xf32>
    %2 = stablehlo.slice %arg1 [0:1] : (tensor<12xf32>) -> tensor<1xf32>
    %3 = stablehlo.reshape %2 : (tensor<1xf32>) -> tensor<f32>
    %cst_1 = stablehlo.constant dense<9.000000e+00> : tensor<f32>
    %4 = stablehlo.compare LT, %3, %cst_1, FLOAT : (tensor<f32>, tensor<f32>) -> tensor<i1>
    %5 = stablehlo.convert %4 : (tensor<i1>) -> tensor<f32>
    %6 = stablehlo.broadcast_in_dim %5, dims = [] : (tensor<f32>) -> tensor<11xf32>
    %7 = stablehlo.multiply %cst, %6 : tensor<11xf32>
    %8 = stablehlo.concatenate %1, %7, dim = 0 : (tensor<12xf32>, tensor<11xf32>) -> tensor<23xf32>
    %9 = stablehlo.abs %8 : tensor<23xf32>
    %10 = stablehlo.sign %8 : tensor<23xf32>
    %11 = stablehlo.floor %8 : tensor<23xf32>
    %12 = stablehlo.ceil %8 : tensor<23xf32>
    %13 = stablehlo.round_nearest_afz %8 : tensor<23xf32>
    %14 = call @round(%8) : (tensor<23xf32>) -> tensor<23xf32>
    %15 = stablehlo.sqrt %8 : tensor<23xf32>
    %16 = stablehlo.rsqrt %8 : tensor<23xf32>
    %17 = stablehlo.cbrt %8 : tensor<23xf32>
    %18 = stablehlo.exponential %8 : tensor<23xf32>
    %19 = stablehlo.exponential_minus_one %8 : tensor<23xf32>
    %20 = stablehlo.log %8 : tensor<23xf32>
    %21 = stablehlo.log_plus_one %8 : tensor<23xf32>
    %22 = stablehlo.negate %8 : tensor<23xf32>
    %23 = stablehlo.exponential %22 : tensor<23xf32>
    %cst_2 = stablehlo.constant dense<1.000000e+00> : tensor<f32>
    %24 = stablehlo.broadcast_in_dim %cst_2, dims = [] : (tensor<f32>) -> tensor<23xf32>
    %25 = stablehlo.add %24, %23 : tensor<23xf32>
    %cst_3 = stablehlo.constant dense<1.000000e+00> : tensor<f32>
    %26 = stablehlo.broadcast_in_dim %cst_3, dims = [] : (tensor<f32>) -> tensor<23xf32>
    %27 = stablehlo.divide %26, %25 : tensor<23xf32>
    %28 = stablehlo.sine %8 : tensor<23xf32>
    %29 = stablehlo.cosine %8 : tensor<23xf32>
    %30 = stablehlo.tan %8 : tensor<23xf32>
    %31 = chlo.asin %8 : tensor<23xf32> -> tensor<23xf32>
    %32 = chlo.acos %8 : tensor<23xf32> -> tensor<23xf32>
    %33 = chlo.atan %8 : tensor<23xf32> -> tensor<23xf32>
    %34 = chlo.sinh %8 : tensor<23xf32> -> tensor<23xf32>
    %35 = chlo.cosh %8 : tensor<23xf32> -> tensor<23xf32>
    %36 = stablehlo.tanh %8 : tensor<23xf32>
    %37 = chlo.asinh %8 : tensor<23xf32> -> tensor<23xf32>
    %38 = chlo.acosh %8 : tensor<23xf32> -> tensor<23xf32>
    %39 = chlo.atanh %8 : tensor<23xf32> -> tensor<23xf32>
    %40 = chlo.erf %8 : tensor<23xf32> -> tensor<23xf32>
    %41 = chlo.erfc %8 : tensor<23xf32> -> tensor<23xf32>
    %42 = chlo.erf_inv %8 : tensor<23xf32> -> tensor<23xf32>
    %43 = chlo.lgamma %8 : tensor<23xf32> -> tensor<23xf32>
    %44 = chlo.square %8 : tensor<23xf32> -> tensor<23xf32>
    %45 = stablehlo.is_finite %8 : (tensor<23xf32>) -> tensor<23xi1>
    %46 = stablehlo.reverse %8, dims = [0] : tensor<23xf32>
    %47 = stablehlo.divide %8, %46 : tensor<23xf32>
    %48 = stablehlo.reverse %8, dims = [0] : tensor<23xf32>
    %49 = stablehlo.remainder %8, %48 : tensor<23xf32>
    %50 = stablehlo.reverse %8, dims = [0] : tensor<23xf32>
    %51 = stablehlo.maximum %8, %50 : tensor<23xf32>
    %52 = stablehlo.reverse %8, dims = [0] : tensor<23xf32>
    %53 = stablehlo.minimum %8, %52 : tensor<23xf32>
    %54 = stablehlo.reverse %8, dims = [0] : tensor<23xf32>
    %55 = stablehlo.power %8, %54 : tensor<23xf32>
    %56 = stablehlo.reverse %8, dims = [0] : tensor<23xf32>
    %57 = stablehlo.atan2 %8, %56 : tensor<23xf32>
    %58 = stablehlo.reverse %8, dims = [0] : tensor<23xf32>
    %59 = stablehlo.compare GE, %8, %58, FLOAT : (tensor<23xf32>, tensor<23xf32>) -> tensor<23xi1>
    %60 = stablehlo.reverse %8, dims = [0] : tensor<23xf32>
    %61 = stablehlo.compare NE, %8, %60, FLOAT : (tensor<23xf32>, tensor<23xf32>) -> tensor<23xi1>
    %cst_4 = stablehlo.constant dense<3.000000e+00> : tensor<f32>
    %62 = stablehlo.broadcast_in_dim %cst_4, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %63 = stablehlo.multiply %arg0, %62 : tensor<12xf32>
    %64 = chlo.digamma %63 : tensor<12xf32> -> tensor<12xf32>
    %65 = chlo.next_after %arg0, %arg1 : tensor<12xf32>, tensor<12xf32> -> tensor<12xf32>
    %66 = stablehlo.bitcast_convert %65 : (tensor<12xf32>) -> tensor<12xi32>
    %cst_5 = stablehlo.constant dense<-5.000000e-01> : tensor<f32>
    %cst_6 = stablehlo.constant dense<5.000000e-01> : tensor<f32>
    %67 = stablehlo.broadcast_in_dim %cst_5, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %68 = stablehlo.broadcast_in_dim %cst_6, dims = [] : (tensor<f32>) -> tensor<12xf32>
    %69 = stablehlo.clamp %67, %arg0, %68 : tensor<12xf32>
    %70 = stablehlo.reduce_precision %8, format = e4m3 : tensor<23xf32>
    return %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, %19, %20, %21, %27, %28, %29, %30, %31, %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %47, %49, %51, %53, %55, %57, %59, %61, %64, %66, %69, %70 : tensor<23xf32>, tensor<23xf32>, tensor<23xf32>, tensor<23xf32>, tensor<23xf32>, tensor<23xf32>, tensor<23xf32>, tensor<23xf32>, tensor<23xf32>, tensor<23xf32>, tensor<23xf32>, tensor<23xf32>, tensor<23xf32>, tensor<23xf32>, tensor<23xf32>, tensor<23xf32>, tensor<23xf32>, tensor<23xf32>, tensor<23xf32>, tensor<23xf32>, tensor<23xf32>, tensor<23xf32>, tensor<23xf32>, tensor<23xf32>, tensor<23xf32>, tensor<23xf32>, tensor<23xf32>, tensor<23xf32>, tensor<23xf32>, tensor<23xf32>, tensor<23xf32>, tensor<23xi1>, tensor<23xf32>, tensor<23xf32>, tensor<23xf32>, tensor<23xf32>, tensor<23xf32>, tensor<23xf32>, tensor<23xi1>, tensor<23xi1>, tensor<12xf32>, tensor<12xi32>, tensor<12xf32>, tensor<23xf32>
  }
  func.func private @round(%arg0: tensor<23xf32>) -> tensor<23xf32> {
    %0 = stablehlo.round_nearest_even %arg0 : tensor<23xf32>
    return %0 : tensor<23xf32>
  }
}
