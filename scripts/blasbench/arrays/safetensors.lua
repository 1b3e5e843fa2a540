-- Finds one tensor in the header of a .safetensors file. Such a file has the length of its header
-- in 8 bytes, then the header in JSON, and then the tensors in row-major order.
local core = require "blasbench.core"
local jsonl = require "blasbench.rows.jsonl"
local text = require "blasbench.util.text"

local safetensors = {}

---This is the format's own limit.
local MAX_HEADER_BYTES = 100000000

---How many of a file's tensors a message names.
local NAMES_SHOWN = 5

local TYPES = {
  F16 = "f16", BF16 = "bf16", F32 = "f32", F64 = "f64", C64 = "cf32", I8 = "i8", I32 = "i32",
  F8_E4M3 = "e4m3", F8_E5M2 = "e5m2", F8_E8M0 = "ue8m0", F4 = "e2m1",
}

---@param file file*
---@param file_bytes integer
---@return table<string, any>? header
---@return string? reason
local function read_header(file, file_bytes)
  local start = file:read(8) or ""
  if #start < 8 then
    return nil, "it is cut short in its header"
  end
  local length = ("<i8"):unpack(start)
  if length < 0 or length > file_bytes - 8 then
    local message = "its header claims %.0f bytes, but the file has %d, so it is cut short or is "
      .. "not a safetensors file"
    return nil, message:format(length % 2.0 ^ 64, file_bytes)
  elseif length > MAX_HEADER_BYTES then
    return nil, ("its header has %d bytes, and the limit is %d"):format(length, MAX_HEADER_BYTES)
  end
  local header = jsonl.decode(file:read(length) or "")
  if not header or header[1] ~= nil then
    return nil, "its header is not a JSON object"
  end
  header.__metadata__ = nil
  return header
end

---@param header table<string, any>
---@param name? string Nil chooses the only tensor.
---@return any tensor
---@return string? reason
local function find_tensor(header, name)
  local names = text.sorted_keys(header)
  if header[name or false] or (not name and #names == 1) then
    return header[name or names[1]]
  end
  local advice = "it has " .. text.counted(#names, "tensor")
  if names[1] then
    local shown = text.printable(table.concat(names, ", ", 1, math.min(#names, NAMES_SHOWN)))
    advice = advice .. (#names > NAMES_SHOWN and ", such as " or ": ") .. shown
  end
  if not name then
    return nil, "name a tensor, as in FILE.safetensors:NAME; " .. advice
  end
  return nil, text.unknown("tensor", name, names, advice)
end

---@param list any
---@return boolean
local function is_list_of_counts(list)
  if type(list) ~= "table" or (next(list) ~= nil and list[1] == nil) then
    return false
  end
  for _, count in pairs(list) do
    if math.type(count) ~= "integer" or count < 0 then
      return false
    end
  end
  return true
end

---@param file file*
---@param file_bytes integer
---@param name? string
---@return bb.StoredArray? array
---@return string? reason
function safetensors.read_header(file, file_bytes, name)
  local header, reason = read_header(file, file_bytes)
  if not header then
    return nil, reason
  end
  local tensor, why_not = find_tensor(header, name)
  if not tensor then
    return nil, why_not
  end
  local offsets = type(tensor) == "table" and tensor.data_offsets or {}
  if not is_list_of_counts(offsets) or #offsets ~= 2 or not is_list_of_counts(tensor.shape) then
    return nil, "its header lacks a valid shape or data_offsets for the tensor"
  end
  local type_name = TYPES[tensor.dtype or false]
  if not type_name then
    local known = table.concat(text.sorted_keys(TYPES), ", ")
    local dtype = text.printable(tostring(tensor.dtype))
    return nil, ("it holds %s, which blasbench lacks; it reads %s"):format(dtype, known)
  end
  local bytes = core.element_bytes[type_name] + 0.0
  for _, extent in ipairs(tensor.shape) do
    bytes = bytes * extent
  end
  if math.ceil(bytes) ~= offsets[2] - offsets[1] then
    local message = "the tensor's shape needs %.0f bytes, but its data_offsets span %d"
    return nil, message:format(bytes, offsets[2] - offsets[1])
  end
  local offset = file:seek() + 0.0 + offsets[1] -- A float cannot overflow.
  return { type = type_name, shape = tensor.shape, order = "C", offset = offset }
end

return safetensors
