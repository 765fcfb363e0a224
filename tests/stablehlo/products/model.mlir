module @jit_products attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @main(%arg0: tensor<2x3x4xf32>, %arg1: tensor<2x4x3xf32>, %arg2: tensor<2x4xi8>) -> (tensor<2x3x3xf32> {jax.result_info = "result[0][0]"}, tensor<2x3x5xf32> {jax.result_info = "result[0][1]"}, tensor<2x5x4xf32> {jax.result_info = "result[0][2]"}, tensor<f32> {jax.result_info = "result[0][3]"}, tensor<6x3xf32> {jax.result_info = "result[0][4]"}, tensor<2x3xi32> {jax.result_info = "result[1]"}, tensor<4x3xf32> {jax.result_info = "result[2]"}) {
    %cst = stablehlo.constant dense<[[0.331768155, -0.274596632, 1.08351636, -2.31151414, 1.24224806], [-1.59560764, -0.903917133, 0.467570513, -0.975984632, 6.317740e-01], [-0.382954657, -0.406935185, 1.91857564, 0.0776109099, 1.84618449], [8.560370e-02, 1.73780131, -1.46016419, -0.260467768, 2.61134624]]> : tensor<4x5xf32>
    %cst_0 = stablehlo.constant dense<[[-1.71993113, 0.216305643, -0.249374092], [0.252805978, 0.26118812, 0.129755214], [-0.0201546829, -0.329245716, 0.285691887], [1.58478427, -2.71941614, -1.46006644], [1.05460799, 0.856507778, -1.11095929]]> : tensor<5x3xf32>
    %cst_1 = stablehlo.constant dense<[[[-1.0501709, 0.443184227], [0.666212558, 1.27609456], [-0.842301607, 1.34723365], [0.627075434, -0.582747936], [3.15357351, -0.372592181], [-1.33453584, -0.771178662]], [[-1.52993953, 0.806514382], [0.76601237, 2.31709719], [-1.65928245, 1.26349163], [0.833341062, 1.03280878], [3.112800e-01, 1.29441559], [0.562763631, -0.377904326]], [[-0.00649208063, 0.888273894], [-0.690189242, 0.223442838], [-1.98546219, -0.173588425], [1.29848313, -2.09522557], [0.484853536, 0.161718741], [-0.612495899, 0.411611348]], [[0.0766916648, 1.2408855], [1.2608496, -0.367526472], [0.0483838581, 0.799190044], [0.931888103, -0.0965485796], [1.87564063, 0.198869288], [-0.696247339, -1.34233463]]]> : tensor<4x6x2xf32>
    %c = stablehlo.constant dense<[[-15, -2, 8], [-12, 59, 51], [-34, 2, -10], [-20, 94, 0]]> : tensor<4x3xi8>
    %0 = stablehlo.dot_general %arg0, %arg1, batching_dims = [0] x [0], contracting_dims = [2] x [1], precision = [DEFAULT, DEFAULT] : (tensor<2x3x4xf32>, tensor<2x4x3xf32>) -> tensor<2x3x3xf32>
    %1 = stablehlo.dot_general %arg0, %cst, contracting_dims = [2] x [0], precision = [DEFAULT, DEFAULT] : (tensor<2x3x4xf32>, tensor<4x5xf32>) -> tensor<2x3x5xf32>
    %2 = stablehlo.dot_general %cst_0, %arg0, contracting_dims = [1] x [1], precision = [DEFAULT, DEFAULT] : (tensor<5x3xf32>, tensor<2x3x4xf32>) -> tensor<5x2x4xf32>
    %3 = stablehlo.transpose %2, dims = [1, 0, 2] : (tensor<5x2x4xf32>) -> tensor<2x5x4xf32>
    %4 = stablehlo.dot_general %arg0, %arg1, contracting_dims = [0, 1, 2] x [0, 2, 1], precision = [DEFAULT, DEFAULT] : (tensor<2x3x4xf32>, tensor<2x4x3xf32>) -> tensor<f32>
    %5 = stablehlo.dot_general %cst_1, %arg0, contracting_dims = [2, 0] x [0, 2], precision = [DEFAULT, DEFAULT] : (tensor<4x6x2xf32>, tensor<2x3x4xf32>) -> tensor<6x3xf32>
    %6 = stablehlo.dot_general %arg2, %c, contracting_dims = [1] x [0], precision = [DEFAULT, DEFAULT] : (tensor<2x4xi8>, tensor<4x3xi8>) -> tensor<2x3xi32>
    %7 = stablehlo.slice %arg0 [0:1, 0:1, 0:4] : (tensor<2x3x4xf32>) -> tensor<1x1x4xf32>
    %8 = stablehlo.reshape %7 : (tensor<1x1x4xf32>) -> tensor<4xf32>
    %9 = stablehlo.slice %arg1 [0:1, 0:1, 0:3] : (tensor<2x4x3xf32>) -> tensor<1x1x3xf32>
    %10 = stablehlo.reshape %9 : (tensor<1x1x3xf32>) -> tensor<3xf32>
    %11 = stablehlo.dot_general %8, %10, contracting_dims = [] x [], precision = [DEFAULT, DEFAULT] : (tensor<4xf32>, tensor<3xf32>) -> tensor<4x3xf32>
    return %0, %1, %3, %4, %5, %6, %11 : tensor<2x3x3xf32>, tensor<2x3x5xf32>, tensor<2x5x4xf32>, tensor<f32>, tensor<6x3xf32>, tensor<2x3xi32>, tensor<4x3xf32>
  }
}
