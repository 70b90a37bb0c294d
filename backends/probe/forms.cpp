#include "backends/probe/forms.h"

#include <absl/strings/str_replace.h>

#include <algorithm>

#include "backends/probe/rows.h"
#include "support/text.h"

namespace tensoropt::probe {
namespace {

struct FormRow {
  Row row;
  // With "; " between them.
  std::string_view conditions;
};

constexpr std::string_view kPools = "AveragePool MaxPool";
constexpr std::string_view kReductions = "ReduceL2 ReduceMax ReduceMean ReduceMin ReduceProd";
constexpr std::string_view kSoftmaxes = "Softmax LogSoftmax";

constexpr FormRow kForms[]{
    {{"Conv", "f[1,2,5,5] F[2,2,3,3]", "kernel_shape = [3,3], pads = [0,1,2,0]"},
     R"(attributes.pads = "uneven"; operands.X.rank = 4)"},
    {{"Conv", "f[1,2,5] F[2,2,3]", "kernel_shape = [3], pads = [2,0]"},
     R"(attributes.pads = "uneven"; operands.X.rank = 3)"},
    {{"Conv", "f[1,2,6,6] F[2,2,3,3]", R"(kernel_shape = [3,3], strides = [2,2], auto_pad = "SAME_UPPER")"},
     R"(attributes.auto_pad = "SAME_UPPER")"},
    {{"Conv", "f[1,2,6,6] F[2,2,3,3]", R"(kernel_shape = [3,3], strides = [2,2], auto_pad = "SAME_LOWER")"},
     R"(attributes.auto_pad = "SAME_LOWER")"},
    {{"Conv", "f[1,2,6,6] F[2,2,2,2]", "kernel_shape = [2,2], dilations = [2,2]"},
     "attributes.dilations = { min = 2 }"},
    {{"Conv ConvTranspose", "f[1,4,4,4] F[4,2,3,3]", "kernel_shape = [3,3], group = 2"},
     "attributes.group = { min = 2 }"},
    {{"Conv", "f[1,2,4,4,4] F[2,2,2,2,2]", "kernel_shape = [2,2,2]"}, "operands.X.rank = 5"},
    {{"ConvTranspose", "f[1,2,3,3] F[2,2,3,3]",
      "kernel_shape = [3,3], strides = [2,2], pads = [1,1,1,1], output_padding = [1,1]"},
     "attributes.output_padding = { min = 1 }"},
    {{kPools, "f[1,2,5,5]", "kernel_shape = [2,2], strides = [2,2], ceil_mode = 1"}, "attributes.ceil_mode = 1"},
    {{kPools, "f[1,2,5,5]", "kernel_shape = [3,3], pads = [0,1,1,0]"}, R"(attributes.pads = "uneven")"},
    {{kPools, "f[1,2,6,6]", R"(kernel_shape = [3,3], strides = [2,2], auto_pad = "SAME_LOWER")"},
     R"(attributes.auto_pad = "SAME_LOWER")"},
    {{"MaxPool", "f[1,2,5,5]", "kernel_shape = [2,2], dilations = [2,2]"}, "attributes.dilations = { min = 2 }"},
    {{"AveragePool", "f[1,2,4,4]", "kernel_shape = [3,3], pads = [1,1,1,1], count_include_pad = 1"},
     "attributes.count_include_pad = 1; attributes.pads = { min = 1 }"},
    {{"AveragePool", "f[1,2,4,4]", "kernel_shape = [3,3], pads = [1,1,1,1]"},
     "attributes.count_include_pad = 0; attributes.pads = { min = 1 }"},
    {{"Pad", "f[1,2,3,4] I[8]=0,0,1,2,0,0,2,1", R"(mode = "reflect")"}, R"(attributes.mode = "reflect")"},
    {{"Pad", "f[1,2,3,4] I[8]=0,0,1,2,0,0,2,1", R"(mode = "edge")"}, R"(attributes.mode = "edge")"},
    {{"Pad", "f[1,2,3,4] I[8]=0,0,1,2,0,0,2,1", R"(mode = "wrap")", 19}, R"(attributes.mode = "wrap")"},
    {{"Pad", "f[1,2,3,4] I[8]=0,0,1,1,0,0,1,1"},
     R"(operands.constant_value.given = false; attributes.mode = "constant")"},
    {{"Pad", "f[1,2,3,4] I[8]=0,0,0,-1,0,0,-1,0"}, "attributes.pads = { max = -1 }"},
    {{"Pad", "f[1,2,3,4] I[8]=0,0,1,1,0,0,1,1 F[]=2.5"}, "attributes.constant_value = { not = 0 }"},
    {{"Pad", "f[1,2,3,4] I[2]=1,2 - I[1]=2", "", 18}, "operands.axes.given = true"},
    {{"Slice", "f[2,3,6] I[1]=1 I[1]=6 I[1]=2 I[1]=2"}, "attributes.steps = { min = 2 }"},
    {{"Slice", "f[2,3,6] I[1]=4 I[1]=1 I[1]=2 I[1]=-1"}, "attributes.steps = { max = -1 }"},
    {{"Unsqueeze", "f[3,4] I[2]=0,2"}, "attributes.axes = { length = { min = 2 } }"},
    {{"Squeeze", "f[1,3,1,4] I[2]=0,2"}, "attributes.axes = { length = { min = 2 } }"},
    {{kReductions, "f[2,3,4,5]", "axes = [2,3]"}, "attributes.axes = { length = { min = 2 } }"},
    {{kReductions, "f[2,3,4]", "axes = [1]"}, R"(attributes.axes = "inner")"},
    {{kReductions, "f[2,3,4]", "axes = [2], keepdims = 0"}, "attributes.keepdims = 0"},
    {{kReductions, "f[2,3,4] I[1]=2", "", 18}, "opset = { min = 18 }"},
    {{"ReduceSum", "f[2,3,4] I[1]=1"}, R"(attributes.axes = "inner")"},
    {{"ReduceSum", "f[2,3] I[2]=0,1", "keepdims = 0"},
     "attributes.axes = { length = { min = 2 } }; operands.reduced.rank = 0"},
    {{kSoftmaxes, "f[2,3,4]", "axis = 1"}, R"(attributes.axis = "inner"; opset = { min = 13 })"},
    {{kSoftmaxes, "f[2,3,4]", "axis = 1", 11}, R"(attributes.axis = "inner"; opset = { max = 12 })"},
    {{"ArgMax ArgMin", "f[2,4]=1,3,3,1", "axis = 1, select_last_index = 1"}, "attributes.select_last_index = 1"},
    {{"TopK", "f[2,3,4] I[1]=2", "largest = 0"}, "attributes.largest = 0"},
    {{"CumSum", "f[3,4] I[]=1", "exclusive = 1"}, "attributes.exclusive = 1"},
    {{"CumSum", "f[3,4] I[]=1", "reverse = 1"}, "attributes.reverse = 1"},
    {{"Gather", "f[5,4] I[2]=-1,0"}, "operands.indices.value = { max = -1 }; operands.indices.constant = true"},
    {{"Gather", "F[5,4] i[2,3]=1,0,4,2"},
     R"(operands.data.constant = true; operands.indices = { constant = false, type = "int64" })"},
    {{"Gather", "f[2,3,4] I[2]=1,0", "axis = 1"}, "operands.indices = { constant = true, rank = { min = 1 } }"},
    {{"Gather", "f[5,4] i[2,3]=1,0,4,2"}, "operands.data.constant = false; operands.indices.constant = false"},
    {{"Gather", "F[5,4] n[2,3]=1,0,4,2"}, R"(operands.indices.type = "int32")"},
    {{"GatherND", "f[2,3,4] I[2,1]=1,0", "batch_dims = 1"}, "attributes.batch_dims = { min = 1 }"},
    {{"ScatterND", "f[3,4] I[2,1]=2,2 f[2,4]", R"(reduction = "add")"}, R"(attributes.reduction = { not = "none" })"},
    {{"ScatterElements", "f[3,4] I[2,4]=1,0,2 f[2,4]", R"(reduction = "add")"},
     R"(attributes.reduction = { not = "none" })"},
    {{"Max Min Sum Mean", "f[2,3,4] f[2,3,4] f[2,3,4]"}, "inputs = { min = 3 }"},
    {{"Sub Div", "F[2,3,4] f[2,3,4]"}, "operands.A.constant = true"},
    {{"Mod", "n[2,3,4] N[1]=3"}, "attributes.fmod = 0"},
    {{"Clip", "f[2,3,4] F[]=-1"}, "operands.max.given = false"},
    {{"Clip", "f[2,3,4] - F[]=1"}, "operands.min.given = false"},
    {{"Gelu", "f[2,3,4]", R"(approximate = "tanh")"}, R"(attributes.approximate = "tanh")"},
    {{"Gemm", "f[3,2] F[2,4] F[4]"}, "attributes.transB = 0"},
    {{"Gemm", "f[2,3] F[2,4] F[4]", "transA = 1"}, "attributes.transA = 1"},
    {{"Gemm", "f[3,2] F[4,2] F[4]", "transB = 1, alpha = 0.5"}, "attributes.alpha = { not = 1 }"},
    {{"Gemm", "f[3,2] F[4,2] F[4]", "transB = 1, beta = 0.5"}, "attributes.beta = { not = 1 }"},
    {{"Gemm", "f[3,2] F[4,2]", "transB = 1"}, "operands.C.given = false"},
    {{"LayerNormalization", "f[2,3,4] F[3,4] F[3,4]", "axis = 1"}, R"(attributes.axis = "inner")"},
    {{"LayerNormalization", "f[2,3,4] F[4]", "axis = -1"}, "operands.B.given = false"},
    {{"Trilu", "f[2,3,4] I[]=1", "upper = 0"}, "operands.k.given = true"},
    {{"DepthToSpace", "f[1,8,2,2]", R"(blocksize = 2, mode = "CRD")"}, R"(attributes.mode = "CRD")"},
    {{"DepthToSpace", "f[1,8,2,2]", "blocksize = 2"}, R"(attributes.mode = "DCR")"},
    {{"Split", "f[2,3,4]", "axis = 2, num_outputs = 2", 18}, "attributes.num_outputs = { min = 1 }"},
    {{"Reshape", "f[2,3,4] I[2]=6,4", "allowzero = 1"}, "attributes.allowzero = 1"},
    {{"Resize", "f[1,2,3,3] - - I[4]=1,2,6,6", R"(mode = "linear")"}, "operands.sizes.given = true"},
    {{"Resize", "f[1,2,4,4] - F[4]=1,1,2,2", R"(mode = "cubic")"}, R"(attributes.mode = "cubic")"},
    {{"Resize", "f[1,2,3,3] - F[4]=1,1,2,2", R"(mode = "linear", coordinate_transformation_mode = "align_corners")"},
     R"(attributes.coordinate_transformation_mode = "align_corners")"},
    {{"Resize", "f[1,2,3,3] - F[4]=1,1,2,2", R"(mode = "linear", coordinate_transformation_mode = "asymmetric")"},
     R"(attributes.mode = "linear"; attributes.coordinate_transformation_mode = "asymmetric")"},
    {{"Resize", "f[1,2,3,3] - F[4]=1,1,2,2", R"(mode = "linear")"},
     R"(attributes.mode = "linear"; attributes.coordinate_transformation_mode = "half_pixel")"},
    {{"Resize", "f[1,2,3,3] - - I[4]=1,2,7,7", R"(mode = "nearest")"},
     R"(attributes.mode = "nearest"; attributes.coordinate_transformation_mode = "half_pixel")"},
    {{"LSTM", "f[3,2,4] P[2,8,4] F[2,8,2] F[2,16]", R"(hidden_size = 2, direction = "bidirectional")"},
     R"(attributes.direction = "bidirectional")"},
    {{"LSTM", "f[3,1,4] F[1,8,4] F[1,8,2] F[1,16] - f[1,1,2] f[1,1,2]", "hidden_size = 2"},
     "operands.initial_h.constant = false"},
    {{"GRU", "f[3,1,4] F[1,6,4] F[1,6,2] F[1,12]", "hidden_size = 2"}, "attributes.linear_before_reset = 0"},
    {{"Attention", "p[1,2,3,4] p[1,2,3,4] f[1,2,3,4]", "is_causal = 1"}, "attributes.is_causal = 1"},
    {{"Attention", "p[1,4,3,4] p[1,2,3,4] f[1,2,3,4] f[1,1,3,3]"}, "operands.attn_mask.given = true"},
    {{"DequantizeLinear", "C[3,4] P[3] C[3]=0", "axis = 0"}, "operands.x_scale.rank = 1"},
    {{"Cast", "i[2,3,4]", "to = 1"}, R"(operands.input.type = "int64"; attributes.to = "float")"},
    {{"Cast", "i[2,3,4]", "to = 6"}, R"(operands.input.type = "int64"; attributes.to = "int32")"},
    {{"Cast", "i[2,3,4]=0,1,5", "to = 9"}, R"(operands.input.type = "int64"; attributes.to = "bool")"},
    {{"Cast", "n[2,3,4]", "to = 7"}, R"(operands.input.type = "int32"; attributes.to = "int64")"},
    {{"Cast", "b[2,3,4]", "to = 1"}, R"(operands.input.type = "bool"; attributes.to = "float")"},
    {{"Cast", "u[2,3,4]", "to = 1"}, R"(operands.input.type = "uint8"; attributes.to = "float")"},
    {{"Cast", "f[2,3,4]=0,0.5,-2", "to = 9"}, R"(operands.input.type = "float"; attributes.to = "bool")"},
    {{"Cast", "f[2,3,4]", "to = 6"}, R"(operands.input.type = "float"; attributes.to = ["int32", "int64"])"},
    {{"PRelu", "f[2,3,4] F[2,1,4]"}, "operands.slope = { constant = true, varies_along = 0 }"},
    {{"Gather", "f[2,3,4] i[2]=1,0"},
     "operands.data.rank = { min = 3 }; operands.indices = { constant = false, rank = [0, 1] }"},
    {{"Where", "B[2,3,4] f[2,3,4] f[2,3,4]"}, "operands.condition.constant = true"},
    {{"And Or", "b[2,3,4] B[2,3,4]=1,1,0"}, "operands.B.constant = true"},
};

}  // namespace

std::vector<Form> forms_of(Op op) {
  std::vector<Form> forms;
  for (const auto& [row, conditions] : kForms) {
    if (std::ranges::count(split(row.operators, ' '), name_of(op)) > 0)
      forms.push_back({case_of(row, op), absl::StrReplaceAll(conditions, {{"; ", "\n"}})});
  }
  return forms;
}

}  // namespace tensoropt::probe
