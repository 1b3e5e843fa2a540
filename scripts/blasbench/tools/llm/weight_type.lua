-- Finds the type of a model's weights in its config.json, and their scaling if they are FP8.
local text = require "blasbench.util.text"

local weight_type = {}

---@param fields bb.ConfigFields
---@param name string The field with the size of a block.
---@return "block"? scaling Nil if the weights have no blocks.
local function block_scaling(fields, name)
  local block = fields:list(name)
  if not block[1] then
    return nil
  elseif not (#block == 2 and block[1] == 128 and block[2] == 128) then
    fields:refuse("cuBLAS has a %s of 128 x 128 only", name)
  end
  return "block"
end

local SCALING_OF_STRATEGY = { tensor = "tensor", channel = "row" }

---@param quantization bb.ConfigFields
---@return string? scaling Nil unless there is one scheme, with FP8 weights and activations.
local function compressed_tensors_scaling(quantization)
  local groups = quantization:object "config_groups"
  local group = groups and not groups:has "group_1" and groups:object "group_0"
  local weights = group and group:object "input_activations" and group:object "weights"
  if not weights or weights:get "type" ~= "float" or weights:get "num_bits" ~= 8 then
    return nil
  end
  return block_scaling(weights, "block_structure") or SCALING_OF_STRATEGY[weights:get "strategy"]
end

---@param quantization bb.ConfigFields
---@return string? scaling Nil if the GEMMs are not FP8.
local function scaling_of(quantization)
  local method = quantization:get "quant_method"
  if method == "fp8" then
    return block_scaling(quantization, "weight_block_size") or "tensor"
  elseif method == "fbgemm_fp8" then
    return "row"
  elseif method == "compressed-tensors" then
    return compressed_tensors_scaling(quantization)
  end
  return nil
end

---Returns the first module that is not quantized, apart from the logits and the routers.
---@param quantization bb.ConfigFields
---@return string?
local function first_exception(quantization)
  for _, name in ipairs { "modules_to_not_convert", "ignored_layers", "ignore" } do
    for _, module in ipairs(quantization:list(name)) do
      local words = tostring(module)
      if words:find "attn$" or words:find "proj" or words:find "mlp$" or words:find "experts" then
        return text.printable(words:sub(1, 60))
      end
    end
  end
  return nil
end

---Sets the model's `type` and `scaling`, and notes what is measured in another type.
---@param whole bb.ConfigFields
---@param fields bb.ConfigFields Those of the language model.
---@param model bb.Model
function weight_type.read(whole, fields, model)
  if (whole:get "dtype" or whole:get "torch_dtype") == "float16" then
    model.type = "f16"
  end
  local quantization = whole:object "quantization_config" or fields:object "quantization_config"
  if not quantization then
    return
  end
  model.scaling = scaling_of(quantization)
  if not model.scaling then
    local method = text.printable(tostring(quantization:get "quant_method"):sub(1, 60))
    local note = "%s has weights quantized by %s. Those are not measured; --type chooses the type."
    table.insert(model.notes, note:format(whole.path, method))
    return
  end
  model.type = "e4m3"
  local exception = first_exception(quantization)
  if exception then
    local note = "%s keeps some layers out of FP8, such as %s. They are measured like the others."
    table.insert(model.notes, note:format(whole.path, exception))
  end
end

return weight_type
