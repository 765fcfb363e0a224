"builtin.module"() <{sym_name = "jit_integers"}> ({
  "func.func"() <{arg_attrs = [{}, {}, {}], function_type = (tensor<8xi32>, tensor<8xui8>, tensor<8xf32>) -> (tensor<8xi32>, tensor<8xui8>, tensor<8xui32>, tensor<8xi32>, tensor<8xui8>, tensor<8xui32>, tensor<8xi32>, tensor<8xui8>, tensor<8xui32>, tensor<8xi32>, tensor<8xi32>, tensor<8xui32>, tensor<8xi1>, tensor<8xui8>, tensor<8xf32>, tensor<8xi32>, tensor<8xi32>, tensor<8xui32>, tensor<8xui8>, tensor<8xi8>, tensor<8xf32>, tensor<i1>, tensor<8x4xui8>, tensor<2xi32>, tensor<16x8xi1>), res_attrs = [{jax.result_info = "result[0][0]"}, {jax.result_info = "result[0][1]"}, {jax.result_info = "result[0][2]"}, {jax.result_info = "result[0][3]"}, {jax.result_info = "result[0][4]"}, {jax.result_info = "result[0][5]"}, {jax.result_info = "result[0][6]"}, {jax.result_info = "result[0][7]"}, {jax.result_info = "result[0][8]"}, {jax.result_info = "result[1][0]"}, {jax.result_info = "result[1][1]"}, {jax.result_info = "result[1][2]"}, {jax.result_info = "result[1][3]"}, {jax.result_info = "result[1][4]"}, {jax.result_info = "result[1][5]"}, {jax.result_info = "result[1][6]"}, {jax.result_info = "result[1][7]"}, {jax.result_info = "result[2][0]"}, {jax.result_info = "result[2][1]"}, {jax.result_info = "result[2][2]"}, {jax.result_info = "result[2][3]"}, {jax.result_info = "result[2][4]"}, {jax.result_info = "result[3][0]"}, {jax.result_info = "result[3][1]"}, {jax.result_info = "result[4]"}], sym_name = "main", sym_visibility = "public"}> ({
  ^bb0(%arg25: tensor<8xi32>, %arg26: tensor<8xui8>, %arg27: tensor<8xf32>):
    %86 = "stablehlo.constant"() <{value = dense<"0x0100000101000101000101010100000000010000000101010100000101010001010000010101000001010101000000000101010000000100010100010100000000000100000000000001010000000101010000000101010100010101000000000101010101010000000001010100000000000100010101000100010000010101"> : tensor<16x8xi1>}> : () -> tensor<16x8xi1>
    %87 = "stablehlo.convert"(%arg25) : (tensor<8xi32>) -> tensor<8xui32>
    %88 = "stablehlo.constant"() <{value = dense<2654435761> : tensor<ui32>}> : () -> tensor<ui32>
    %89 = "stablehlo.broadcast_in_dim"(%88) <{broadcast_dimensions = array<i64>}> : (tensor<ui32>) -> tensor<8xui32>
    %90 = "stablehlo.multiply"(%87, %89) : (tensor<8xui32>, tensor<8xui32>) -> tensor<8xui32>
    %91 = "func.call"(%arg25) <{callee = @_flip}> : (tensor<8xi32>) -> tensor<8xi32>
    %92 = "stablehlo.constant"() <{value = dense<11> : tensor<i32>}> : () -> tensor<i32>
    %93 = "func.call"(%91, %92) <{callee = @remainder}> : (tensor<8xi32>, tensor<i32>) -> tensor<8xi32>
    %94 = "stablehlo.shift_left"(%arg25, %93) : (tensor<8xi32>, tensor<8xi32>) -> tensor<8xi32>
    %95 = "func.call"(%arg26) <{callee = @_flip_0}> : (tensor<8xui8>) -> tensor<8xui8>
    %96 = "stablehlo.constant"() <{value = dense<11> : tensor<i32>}> : () -> tensor<i32>
    %97 = "func.call"(%95, %96) <{callee = @remainder_1}> : (tensor<8xui8>, tensor<i32>) -> tensor<8xui8>
    %98 = "stablehlo.shift_left"(%arg26, %97) : (tensor<8xui8>, tensor<8xui8>) -> tensor<8xui8>
    %99 = "func.call"(%90) <{callee = @_flip_3}> : (tensor<8xui32>) -> tensor<8xui32>
    %100 = "stablehlo.constant"() <{value = dense<11> : tensor<i32>}> : () -> tensor<i32>
    %101 = "func.call"(%99, %100) <{callee = @remainder_4}> : (tensor<8xui32>, tensor<i32>) -> tensor<8xui32>
    %102 = "stablehlo.shift_left"(%90, %101) : (tensor<8xui32>, tensor<8xui32>) -> tensor<8xui32>
    %103 = "func.call"(%arg25) <{callee = @_flip}> : (tensor<8xi32>) -> tensor<8xi32>
    %104 = "stablehlo.constant"() <{value = dense<11> : tensor<i32>}> : () -> tensor<i32>
    %105 = "func.call"(%103, %104) <{callee = @remainder}> : (tensor<8xi32>, tensor<i32>) -> tensor<8xi32>
    %106 = "stablehlo.shift_right_logical"(%arg25, %105) : (tensor<8xi32>, tensor<8xi32>) -> tensor<8xi32>
    %107 = "func.call"(%arg26) <{callee = @_flip_0}> : (tensor<8xui8>) -> tensor<8xui8>
    %108 = "stablehlo.constant"() <{value = dense<11> : tensor<i32>}> : () -> tensor<i32>
    %109 = "func.call"(%107, %108) <{callee = @remainder_1}> : (tensor<8xui8>, tensor<i32>) -> tensor<8xui8>
    %110 = "stablehlo.shift_right_logical"(%arg26, %109) : (tensor<8xui8>, tensor<8xui8>) -> tensor<8xui8>
    %111 = "func.call"(%90) <{callee = @_flip_3}> : (tensor<8xui32>) -> tensor<8xui32>
    %112 = "stablehlo.constant"() <{value = dense<11> : tensor<i32>}> : () -> tensor<i32>
    %113 = "func.call"(%111, %112) <{callee = @remainder_4}> : (tensor<8xui32>, tensor<i32>) -> tensor<8xui32>
    %114 = "stablehlo.shift_right_logical"(%90, %113) : (tensor<8xui32>, tensor<8xui32>) -> tensor<8xui32>
    %115 = "func.call"(%arg25) <{callee = @_flip}> : (tensor<8xi32>) -> tensor<8xi32>
    %116 = "stablehlo.constant"() <{value = dense<11> : tensor<i32>}> : () -> tensor<i32>
    %117 = "func.call"(%115, %116) <{callee = @remainder}> : (tensor<8xi32>, tensor<i32>) -> tensor<8xi32>
    %118 = "stablehlo.shift_right_arithmetic"(%arg25, %117) : (tensor<8xi32>, tensor<8xi32>) -> tensor<8xi32>
    %119 = "func.call"(%arg26) <{callee = @_flip_0}> : (tensor<8xui8>) -> tensor<8xui8>
    %120 = "stablehlo.constant"() <{value = dense<11> : tensor<i32>}> : () -> tensor<i32>
    %121 = "func.call"(%119, %120) <{callee = @remainder_1}> : (tensor<8xui8>, tensor<i32>) -> tensor<8xui8>
    %122 = "stablehlo.shift_right_arithmetic"(%arg26, %121) : (tensor<8xui8>, tensor<8xui8>) -> tensor<8xui8>
    %123 = "func.call"(%90) <{callee = @_flip_3}> : (tensor<8xui32>) -> tensor<8xui32>
    %124 = "stablehlo.constant"() <{value = dense<11> : tensor<i32>}> : () -> tensor<i32>
    %125 = "func.call"(%123, %124) <{callee = @remainder_4}> : (tensor<8xui32>, tensor<i32>) -> tensor<8xui32>
    %126 = "stablehlo.shift_right_arithmetic"(%90, %125) : (tensor<8xui32>, tensor<8xui32>) -> tensor<8xui32>
    %127 = "func.call"(%arg25) <{callee = @_flip}> : (tensor<8xi32>) -> tensor<8xi32>
    %128 = "func.call"(%arg25, %127) <{callee = @floor_divide}> : (tensor<8xi32>, tensor<8xi32>) -> tensor<8xi32>
    %129 = "stablehlo.constant"() <{value = dense<3> : tensor<i32>}> : () -> tensor<i32>
    %130 = "func.call"(%arg25, %129) <{callee = @remainder}> : (tensor<8xi32>, tensor<i32>) -> tensor<8xi32>
    %131 = "stablehlo.constant"() <{value = dense<7> : tensor<i32>}> : () -> tensor<i32>
    %132 = "func.call"(%90, %131) <{callee = @floor_divide_7}> : (tensor<8xui32>, tensor<i32>) -> tensor<8xui32>
    %133 = "stablehlo.constant"() <{value = dense<2147483648> : tensor<ui32>}> : () -> tensor<ui32>
    %134 = "stablehlo.broadcast_in_dim"(%133) <{broadcast_dimensions = array<i64>}> : (tensor<ui32>) -> tensor<8xui32>
    %135 = "stablehlo.compare"(%90, %134) <{compare_type = #stablehlo<comparison_type UNSIGNED>, comparison_direction = #stablehlo<comparison_direction GT>}> : (tensor<8xui32>, tensor<8xui32>) -> tensor<8xi1>
    %136 = "stablehlo.not"(%arg26) : (tensor<8xui8>) -> tensor<8xui8>
    %137 = "stablehlo.constant"() <{value = dense<5> : tensor<ui8>}> : () -> tensor<ui8>
    %138 = "stablehlo.broadcast_in_dim"(%137) <{broadcast_dimensions = array<i64>}> : (tensor<ui8>) -> tensor<8xui8>
    %139 = "stablehlo.and"(%arg26, %138) : (tensor<8xui8>, tensor<8xui8>) -> tensor<8xui8>
    %140 = "stablehlo.constant"() <{value = dense<64> : tensor<ui8>}> : () -> tensor<ui8>
    %141 = "stablehlo.broadcast_in_dim"(%140) <{broadcast_dimensions = array<i64>}> : (tensor<ui8>) -> tensor<8xui8>
    %142 = "stablehlo.or"(%139, %141) : (tensor<8xui8>, tensor<8xui8>) -> tensor<8xui8>
    %143 = "stablehlo.xor"(%136, %142) : (tensor<8xui8>, tensor<8xui8>) -> tensor<8xui8>
    %144 = "stablehlo.convert"(%arg25) : (tensor<8xi32>) -> tensor<8xf32>
    %145 = "stablehlo.power"(%arg27, %144) : (tensor<8xf32>, tensor<8xf32>) -> tensor<8xf32>
    %146 = "stablehlo.sign"(%arg25) : (tensor<8xi32>) -> tensor<8xi32>
    %147 = "stablehlo.abs"(%arg25) : (tensor<8xi32>) -> tensor<8xi32>
    %148 = "stablehlo.popcnt"(%90) : (tensor<8xui32>) -> tensor<8xui32>
    %149 = "stablehlo.count_leading_zeros"(%arg26) : (tensor<8xui8>) -> tensor<8xui8>
    %150 = "stablehlo.constant"() <{value = dense<1.000000e+02> : tensor<f32>}> : () -> tensor<f32>
    %151 = "stablehlo.broadcast_in_dim"(%150) <{broadcast_dimensions = array<i64>}> : (tensor<f32>) -> tensor<8xf32>
    %152 = "stablehlo.multiply"(%arg27, %151) : (tensor<8xf32>, tensor<8xf32>) -> tensor<8xf32>
    %153 = "stablehlo.convert"(%152) : (tensor<8xf32>) -> tensor<8xi8>
    %154 = "stablehlo.convert"(%90) : (tensor<8xui32>) -> tensor<8xf32>
    %155 = "stablehlo.constant"() <{value = dense<250> : tensor<ui8>}> : () -> tensor<ui8>
    %156 = "stablehlo.broadcast_in_dim"(%155) <{broadcast_dimensions = array<i64>}> : (tensor<ui8>) -> tensor<8xui8>
    %157 = "stablehlo.compare"(%arg26, %156) <{compare_type = #stablehlo<comparison_type UNSIGNED>, comparison_direction = #stablehlo<comparison_direction GT>}> : (tensor<8xui8>, tensor<8xui8>) -> tensor<8xi1>
    %158 = "stablehlo.constant"() <{value = dense<false> : tensor<i1>}> : () -> tensor<i1>
    %159 = "stablehlo.reduce"(%157, %158) <{dimensions = array<i64: 0>}> ({
    ^bb0(%arg28: tensor<i1>, %arg29: tensor<i1>):
      %169 = "stablehlo.or"(%arg28, %arg29) : (tensor<i1>, tensor<i1>) -> tensor<i1>
      "stablehlo.return"(%169) : (tensor<i1>) -> ()
    }) : (tensor<8xi1>, tensor<i1>) -> tensor<i1>
    %160 = "stablehlo.bitcast_convert"(%arg27) : (tensor<8xf32>) -> tensor<8x4xui8>
    %161 = "stablehlo.reshape"(%arg26) : (tensor<8xui8>) -> tensor<2x4xui8>
    %162 = "stablehlo.bitcast_convert"(%161) : (tensor<2x4xui8>) -> tensor<2xi32>
    %163 = "stablehlo.constant"() <{value = dense<0> : tensor<i32>}> : () -> tensor<i32>
    %164 = "stablehlo.broadcast_in_dim"(%163) <{broadcast_dimensions = array<i64>}> : (tensor<i32>) -> tensor<8xi32>
    %165 = "stablehlo.compare"(%arg25, %164) <{compare_type = #stablehlo<comparison_type SIGNED>, comparison_direction = #stablehlo<comparison_direction GT>}> : (tensor<8xi32>, tensor<8xi32>) -> tensor<8xi1>
    %166 = "stablehlo.broadcast_in_dim"(%165) <{broadcast_dimensions = array<i64: 1>}> : (tensor<8xi1>) -> tensor<1x8xi1>
    %167 = "stablehlo.broadcast_in_dim"(%166) <{broadcast_dimensions = array<i64: 0, 1>}> : (tensor<1x8xi1>) -> tensor<16x8xi1>
    %168 = "stablehlo.and"(%167, %86) : (tensor<16x8xi1>, tensor<16x8xi1>) -> tensor<16x8xi1>
    "func.return"(%94, %98, %102, %106, %110, %114, %118, %122, %126, %128, %130, %132, %135, %143, %145, %146, %147, %148, %149, %153, %154, %159, %160, %162, %168) : (tensor<8xi32>, tensor<8xui8>, tensor<8xui32>, tensor<8xi32>, tensor<8xui8>, tensor<8xui32>, tensor<8xi32>, tensor<8xui8>, tensor<8xui32>, tensor<8xi32>, tensor<8xi32>, tensor<8xui32>, tensor<8xi1>, tensor<8xui8>, tensor<8xf32>, tensor<8xi32>, tensor<8xi32>, tensor<8xui32>, tensor<8xui8>, tensor<8xi8>, tensor<8xf32>, tensor<i1>, tensor<8x4xui8>, tensor<2xi32>, tensor<16x8xi1>) -> ()
  }) : () -> ()
  "func.func"() <{arg_attrs = [{}], function_type = (tensor<8xi32>) -> tensor<8xi32>, res_attrs = [{}], sym_name = "_flip", sym_visibility = "private"}> ({
  ^bb0(%arg24: tensor<8xi32>):
    %85 = "stablehlo.reverse"(%arg24) <{dimensions = array<i64: 0>}> : (tensor<8xi32>) -> tensor<8xi32>
    "func.return"(%85) : (tensor<8xi32>) -> ()
  }) : () -> ()
  "func.func"() <{arg_attrs = [{}, {}], function_type = (tensor<8xi32>, tensor<i32>) -> tensor<8xi32>, res_attrs = [{}], sym_name = "remainder", sym_visibility = "private"}> ({
  ^bb0(%arg22: tensor<8xi32>, %arg23: tensor<i32>):
    %64 = "stablehlo.convert"(%arg23) : (tensor<i32>) -> tensor<i32>
    %65 = "stablehlo.constant"() <{value = dense<0> : tensor<i32>}> : () -> tensor<i32>
    %66 = "stablehlo.compare"(%64, %65) <{compare_type = #stablehlo<comparison_type SIGNED>, comparison_direction = #stablehlo<comparison_direction EQ>}> : (tensor<i32>, tensor<i32>) -> tensor<i1>
    %67 = "stablehlo.constant"() <{value = dense<1> : tensor<i32>}> : () -> tensor<i32>
    %68 = "func.call"(%66, %67, %64) <{callee = @_where}> : (tensor<i1>, tensor<i32>, tensor<i32>) -> tensor<i32>
    %69 = "stablehlo.broadcast_in_dim"(%68) <{broadcast_dimensions = array<i64>}> : (tensor<i32>) -> tensor<8xi32>
    %70 = "stablehlo.remainder"(%arg22, %69) : (tensor<8xi32>, tensor<8xi32>) -> tensor<8xi32>
    %71 = "stablehlo.constant"() <{value = dense<0> : tensor<i32>}> : () -> tensor<i32>
    %72 = "stablehlo.broadcast_in_dim"(%71) <{broadcast_dimensions = array<i64>}> : (tensor<i32>) -> tensor<8xi32>
    %73 = "stablehlo.compare"(%70, %72) <{compare_type = #stablehlo<comparison_type SIGNED>, comparison_direction = #stablehlo<comparison_direction NE>}> : (tensor<8xi32>, tensor<8xi32>) -> tensor<8xi1>
    %74 = "stablehlo.constant"() <{value = dense<0> : tensor<i32>}> : () -> tensor<i32>
    %75 = "stablehlo.broadcast_in_dim"(%74) <{broadcast_dimensions = array<i64>}> : (tensor<i32>) -> tensor<8xi32>
    %76 = "stablehlo.compare"(%70, %75) <{compare_type = #stablehlo<comparison_type SIGNED>, comparison_direction = #stablehlo<comparison_direction LT>}> : (tensor<8xi32>, tensor<8xi32>) -> tensor<8xi1>
    %77 = "stablehlo.constant"() <{value = dense<0> : tensor<i32>}> : () -> tensor<i32>
    %78 = "stablehlo.compare"(%68, %77) <{compare_type = #stablehlo<comparison_type SIGNED>, comparison_direction = #stablehlo<comparison_direction LT>}> : (tensor<i32>, tensor<i32>) -> tensor<i1>
    %79 = "stablehlo.broadcast_in_dim"(%78) <{broadcast_dimensions = array<i64>}> : (tensor<i1>) -> tensor<8xi1>
    %80 = "stablehlo.compare"(%76, %79) <{compare_type = #stablehlo<comparison_type UNSIGNED>, comparison_direction = #stablehlo<comparison_direction NE>}> : (tensor<8xi1>, tensor<8xi1>) -> tensor<8xi1>
    %81 = "stablehlo.and"(%80, %73) : (tensor<8xi1>, tensor<8xi1>) -> tensor<8xi1>
    %82 = "stablehlo.broadcast_in_dim"(%68) <{broadcast_dimensions = array<i64>}> : (tensor<i32>) -> tensor<8xi32>
    %83 = "stablehlo.add"(%70, %82) : (tensor<8xi32>, tensor<8xi32>) -> tensor<8xi32>
    %84 = "stablehlo.select"(%81, %83, %70) : (tensor<8xi1>, tensor<8xi32>, tensor<8xi32>) -> tensor<8xi32>
    "func.return"(%84) : (tensor<8xi32>) -> ()
  }) : () -> ()
  "func.func"() <{arg_attrs = [{}, {}, {}], function_type = (tensor<i1>, tensor<i32>, tensor<i32>) -> tensor<i32>, res_attrs = [{}], sym_name = "_where", sym_visibility = "private"}> ({
  ^bb0(%arg19: tensor<i1>, %arg20: tensor<i32>, %arg21: tensor<i32>):
    %63 = "stablehlo.select"(%arg19, %arg20, %arg21) : (tensor<i1>, tensor<i32>, tensor<i32>) -> tensor<i32>
    "func.return"(%63) : (tensor<i32>) -> ()
  }) : () -> ()
  "func.func"() <{arg_attrs = [{}], function_type = (tensor<8xui8>) -> tensor<8xui8>, res_attrs = [{}], sym_name = "_flip_0", sym_visibility = "private"}> ({
  ^bb0(%arg18: tensor<8xui8>):
    %62 = "stablehlo.reverse"(%arg18) <{dimensions = array<i64: 0>}> : (tensor<8xui8>) -> tensor<8xui8>
    "func.return"(%62) : (tensor<8xui8>) -> ()
  }) : () -> ()
  "func.func"() <{arg_attrs = [{}, {}], function_type = (tensor<8xui8>, tensor<i32>) -> tensor<8xui8>, res_attrs = [{}], sym_name = "remainder_1", sym_visibility = "private"}> ({
  ^bb0(%arg16: tensor<8xui8>, %arg17: tensor<i32>):
    %41 = "stablehlo.convert"(%arg17) : (tensor<i32>) -> tensor<ui8>
    %42 = "stablehlo.constant"() <{value = dense<0> : tensor<ui8>}> : () -> tensor<ui8>
    %43 = "stablehlo.compare"(%41, %42) <{compare_type = #stablehlo<comparison_type UNSIGNED>, comparison_direction = #stablehlo<comparison_direction EQ>}> : (tensor<ui8>, tensor<ui8>) -> tensor<i1>
    %44 = "stablehlo.constant"() <{value = dense<1> : tensor<ui8>}> : () -> tensor<ui8>
    %45 = "func.call"(%43, %44, %41) <{callee = @_where_2}> : (tensor<i1>, tensor<ui8>, tensor<ui8>) -> tensor<ui8>
    %46 = "stablehlo.broadcast_in_dim"(%45) <{broadcast_dimensions = array<i64>}> : (tensor<ui8>) -> tensor<8xui8>
    %47 = "stablehlo.remainder"(%arg16, %46) : (tensor<8xui8>, tensor<8xui8>) -> tensor<8xui8>
    %48 = "stablehlo.constant"() <{value = dense<0> : tensor<ui8>}> : () -> tensor<ui8>
    %49 = "stablehlo.broadcast_in_dim"(%48) <{broadcast_dimensions = array<i64>}> : (tensor<ui8>) -> tensor<8xui8>
    %50 = "stablehlo.compare"(%47, %49) <{compare_type = #stablehlo<comparison_type UNSIGNED>, comparison_direction = #stablehlo<comparison_direction NE>}> : (tensor<8xui8>, tensor<8xui8>) -> tensor<8xi1>
    %51 = "stablehlo.constant"() <{value = dense<0> : tensor<ui8>}> : () -> tensor<ui8>
    %52 = "stablehlo.broadcast_in_dim"(%51) <{broadcast_dimensions = array<i64>}> : (tensor<ui8>) -> tensor<8xui8>
    %53 = "stablehlo.compare"(%47, %52) <{compare_type = #stablehlo<comparison_type UNSIGNED>, comparison_direction = #stablehlo<comparison_direction LT>}> : (tensor<8xui8>, tensor<8xui8>) -> tensor<8xi1>
    %54 = "stablehlo.constant"() <{value = dense<0> : tensor<ui8>}> : () -> tensor<ui8>
    %55 = "stablehlo.compare"(%45, %54) <{compare_type = #stablehlo<comparison_type UNSIGNED>, comparison_direction = #stablehlo<comparison_direction LT>}> : (tensor<ui8>, tensor<ui8>) -> tensor<i1>
    %56 = "stablehlo.broadcast_in_dim"(%55) <{broadcast_dimensions = array<i64>}> : (tensor<i1>) -> tensor<8xi1>
    %57 = "stablehlo.compare"(%53, %56) <{compare_type = #stablehlo<comparison_type UNSIGNED>, comparison_direction = #stablehlo<comparison_direction NE>}> : (tensor<8xi1>, tensor<8xi1>) -> tensor<8xi1>
    %58 = "stablehlo.and"(%57, %50) : (tensor<8xi1>, tensor<8xi1>) -> tensor<8xi1>
    %59 = "stablehlo.broadcast_in_dim"(%45) <{broadcast_dimensions = array<i64>}> : (tensor<ui8>) -> tensor<8xui8>
    %60 = "stablehlo.add"(%47, %59) : (tensor<8xui8>, tensor<8xui8>) -> tensor<8xui8>
    %61 = "stablehlo.select"(%58, %60, %47) : (tensor<8xi1>, tensor<8xui8>, tensor<8xui8>) -> tensor<8xui8>
    "func.return"(%61) : (tensor<8xui8>) -> ()
  }) : () -> ()
  "func.func"() <{arg_attrs = [{}, {}, {}], function_type = (tensor<i1>, tensor<ui8>, tensor<ui8>) -> tensor<ui8>, res_attrs = [{}], sym_name = "_where_2", sym_visibility = "private"}> ({
  ^bb0(%arg13: tensor<i1>, %arg14: tensor<ui8>, %arg15: tensor<ui8>):
    %40 = "stablehlo.select"(%arg13, %arg14, %arg15) : (tensor<i1>, tensor<ui8>, tensor<ui8>) -> tensor<ui8>
    "func.return"(%40) : (tensor<ui8>) -> ()
  }) : () -> ()
  "func.func"() <{arg_attrs = [{}], function_type = (tensor<8xui32>) -> tensor<8xui32>, res_attrs = [{}], sym_name = "_flip_3", sym_visibility = "private"}> ({
  ^bb0(%arg12: tensor<8xui32>):
    %39 = "stablehlo.reverse"(%arg12) <{dimensions = array<i64: 0>}> : (tensor<8xui32>) -> tensor<8xui32>
    "func.return"(%39) : (tensor<8xui32>) -> ()
  }) : () -> ()
  "func.func"() <{arg_attrs = [{}, {}], function_type = (tensor<8xui32>, tensor<i32>) -> tensor<8xui32>, res_attrs = [{}], sym_name = "remainder_4", sym_visibility = "private"}> ({
  ^bb0(%arg10: tensor<8xui32>, %arg11: tensor<i32>):
    %18 = "stablehlo.convert"(%arg11) : (tensor<i32>) -> tensor<ui32>
    %19 = "stablehlo.constant"() <{value = dense<0> : tensor<ui32>}> : () -> tensor<ui32>
    %20 = "stablehlo.compare"(%18, %19) <{compare_type = #stablehlo<comparison_type UNSIGNED>, comparison_direction = #stablehlo<comparison_direction EQ>}> : (tensor<ui32>, tensor<ui32>) -> tensor<i1>
    %21 = "stablehlo.constant"() <{value = dense<1> : tensor<ui32>}> : () -> tensor<ui32>
    %22 = "func.call"(%20, %21, %18) <{callee = @_where_5}> : (tensor<i1>, tensor<ui32>, tensor<ui32>) -> tensor<ui32>
    %23 = "stablehlo.broadcast_in_dim"(%22) <{broadcast_dimensions = array<i64>}> : (tensor<ui32>) -> tensor<8xui32>
    %24 = "stablehlo.remainder"(%arg10, %23) : (tensor<8xui32>, tensor<8xui32>) -> tensor<8xui32>
    %25 = "stablehlo.constant"() <{value = dense<0> : tensor<ui32>}> : () -> tensor<ui32>
    %26 = "stablehlo.broadcast_in_dim"(%25) <{broadcast_dimensions = array<i64>}> : (tensor<ui32>) -> tensor<8xui32>
    %27 = "stablehlo.compare"(%24, %26) <{compare_type = #stablehlo<comparison_type UNSIGNED>, comparison_direction = #stablehlo<comparison_direction NE>}> : (tensor<8xui32>, tensor<8xui32>) -> tensor<8xi1>
    %28 = "stablehlo.constant"() <{value = dense<0> : tensor<ui32>}> : () -> tensor<ui32>
    %29 = "stablehlo.broadcast_in_dim"(%28) <{broadcast_dimensions = array<i64>}> : (tensor<ui32>) -> tensor<8xui32>
    %30 = "stablehlo.compare"(%24, %29) <{compare_type = #stablehlo<comparison_type UNSIGNED>, comparison_direction = #stablehlo<comparison_direction LT>}> : (tensor<8xui32>, tensor<8xui32>) -> tensor<8xi1>
    %31 = "stablehlo.constant"() <{value = dense<0> : tensor<ui32>}> : () -> tensor<ui32>
    %32 = "stablehlo.compare"(%22, %31) <{compare_type = #stablehlo<comparison_type UNSIGNED>, comparison_direction = #stablehlo<comparison_direction LT>}> : (tensor<ui32>, tensor<ui32>) -> tensor<i1>
    %33 = "stablehlo.broadcast_in_dim"(%32) <{broadcast_dimensions = array<i64>}> : (tensor<i1>) -> tensor<8xi1>
    %34 = "stablehlo.compare"(%30, %33) <{compare_type = #stablehlo<comparison_type UNSIGNED>, comparison_direction = #stablehlo<comparison_direction NE>}> : (tensor<8xi1>, tensor<8xi1>) -> tensor<8xi1>
    %35 = "stablehlo.and"(%34, %27) : (tensor<8xi1>, tensor<8xi1>) -> tensor<8xi1>
    %36 = "stablehlo.broadcast_in_dim"(%22) <{broadcast_dimensions = array<i64>}> : (tensor<ui32>) -> tensor<8xui32>
    %37 = "stablehlo.add"(%24, %36) : (tensor<8xui32>, tensor<8xui32>) -> tensor<8xui32>
    %38 = "stablehlo.select"(%35, %37, %24) : (tensor<8xi1>, tensor<8xui32>, tensor<8xui32>) -> tensor<8xui32>
    "func.return"(%38) : (tensor<8xui32>) -> ()
  }) : () -> ()
  "func.func"() <{arg_attrs = [{}, {}, {}], function_type = (tensor<i1>, tensor<ui32>, tensor<ui32>) -> tensor<ui32>, res_attrs = [{}], sym_name = "_where_5", sym_visibility = "private"}> ({
  ^bb0(%arg7: tensor<i1>, %arg8: tensor<ui32>, %arg9: tensor<ui32>):
    %17 = "stablehlo.select"(%arg7, %arg8, %arg9) : (tensor<i1>, tensor<ui32>, tensor<ui32>) -> tensor<ui32>
    "func.return"(%17) : (tensor<ui32>) -> ()
  }) : () -> ()
  "func.func"() <{arg_attrs = [{}, {}], function_type = (tensor<8xi32>, tensor<8xi32>) -> tensor<8xi32>, res_attrs = [{}], sym_name = "floor_divide", sym_visibility = "private"}> ({
  ^bb0(%arg5: tensor<8xi32>, %arg6: tensor<8xi32>):
    %4 = "stablehlo.divide"(%arg5, %arg6) : (tensor<8xi32>, tensor<8xi32>) -> tensor<8xi32>
    %5 = "stablehlo.sign"(%arg5) : (tensor<8xi32>) -> tensor<8xi32>
    %6 = "stablehlo.sign"(%arg6) : (tensor<8xi32>) -> tensor<8xi32>
    %7 = "stablehlo.compare"(%5, %6) <{compare_type = #stablehlo<comparison_type SIGNED>, comparison_direction = #stablehlo<comparison_direction NE>}> : (tensor<8xi32>, tensor<8xi32>) -> tensor<8xi1>
    %8 = "stablehlo.remainder"(%arg5, %arg6) : (tensor<8xi32>, tensor<8xi32>) -> tensor<8xi32>
    %9 = "stablehlo.constant"() <{value = dense<0> : tensor<i32>}> : () -> tensor<i32>
    %10 = "stablehlo.broadcast_in_dim"(%9) <{broadcast_dimensions = array<i64>}> : (tensor<i32>) -> tensor<8xi32>
    %11 = "stablehlo.compare"(%8, %10) <{compare_type = #stablehlo<comparison_type SIGNED>, comparison_direction = #stablehlo<comparison_direction NE>}> : (tensor<8xi32>, tensor<8xi32>) -> tensor<8xi1>
    %12 = "stablehlo.and"(%7, %11) : (tensor<8xi1>, tensor<8xi1>) -> tensor<8xi1>
    %13 = "stablehlo.constant"() <{value = dense<1> : tensor<i32>}> : () -> tensor<i32>
    %14 = "stablehlo.broadcast_in_dim"(%13) <{broadcast_dimensions = array<i64>}> : (tensor<i32>) -> tensor<8xi32>
    %15 = "stablehlo.subtract"(%4, %14) : (tensor<8xi32>, tensor<8xi32>) -> tensor<8xi32>
    %16 = "func.call"(%12, %15, %4) <{callee = @_where_6}> : (tensor<8xi1>, tensor<8xi32>, tensor<8xi32>) -> tensor<8xi32>
    "func.return"(%16) : (tensor<8xi32>) -> ()
  }) : () -> ()
  "func.func"() <{arg_attrs = [{}, {}, {}], function_type = (tensor<8xi1>, tensor<8xi32>, tensor<8xi32>) -> tensor<8xi32>, res_attrs = [{}], sym_name = "_where_6", sym_visibility = "private"}> ({
  ^bb0(%arg2: tensor<8xi1>, %arg3: tensor<8xi32>, %arg4: tensor<8xi32>):
    %3 = "stablehlo.select"(%arg2, %arg3, %arg4) : (tensor<8xi1>, tensor<8xi32>, tensor<8xi32>) -> tensor<8xi32>
    "func.return"(%3) : (tensor<8xi32>) -> ()
  }) : () -> ()
  "func.func"() <{arg_attrs = [{}, {}], function_type = (tensor<8xui32>, tensor<i32>) -> tensor<8xui32>, res_attrs = [{}], sym_name = "floor_divide_7", sym_visibility = "private"}> ({
  ^bb0(%arg0: tensor<8xui32>, %arg1: tensor<i32>):
    %0 = "stablehlo.convert"(%arg1) : (tensor<i32>) -> tensor<ui32>
    %1 = "stablehlo.broadcast_in_dim"(%0) <{broadcast_dimensions = array<i64>}> : (tensor<ui32>) -> tensor<8xui32>
    %2 = "stablehlo.divide"(%arg0, %1) : (tensor<8xui32>, tensor<8xui32>) -> tensor<8xui32>
    "func.return"(%2) : (tensor<8xui32>) -> ()
  }) : () -> ()
}) {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} : () -> ()
