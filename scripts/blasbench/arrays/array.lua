-- An array is a user's data before it is on a device: part of a file, a buffer, or bytes in memory.
-- Its contents are handled in chunks, so that a large file is never in memory as a whole.
local core = require "blasbench.core"
local files = require "blasbench.util.files"
local npy = require "blasbench.arrays.npy"
local text = require "blasbench.util.text"

---What the header of a file says about an array.
---@class bb.StoredArray
---@field type string
---@field shape integer[]
---@field order "C"|"F" As in NumPy: row-major or column-major.
---@field offset number The position of its first byte in the file.
---@field is_big_endian? boolean

---@class bb.Array
---@field name string Its path, or "buffer" or "list".
---@field type string
---@field length integer
---@field shape? integer[] Only an array from a file has a shape and an order.
---@field order? "C"|"F"
---@field private buffer? bb.Buffer
---@field private each_chunk fun(visit: fun(bytes: string))
---@field private known_hash? integer
local Array = {}
Array.__index = Array

---This is a multiple of the size of every type.
local CHUNK_BYTES = 4 << 20

Array.MAX_DIMENSIONS = 3

---@param value any
---@return boolean
function Array.is_buffer(value)
  return type(value) == "userdata" and (getmetatable(value) or {}).__name == "blasbench.buffer"
end

---Writes a shape as NumPy does.
---@param shape number[]
---@return string
function Array.shape_text(shape)
  return "(" .. table.concat(shape, ", ") .. (#shape == 1 and ",)" or ")")
end

---Returns the number of elements of a shape. It is a float, so that it cannot overflow.
---@param shape number[]
---@return number
function Array.count(shape)
  local count = 1.0
  for _, extent in ipairs(shape) do
    count = count * extent
  end
  return count
end

---@param name string
---@param type_name string
---@param length integer
---@param bytes string
---@return bb.Array
function Array.of_bytes(name, type_name, length, bytes)
  local self = { name = name, type = type_name, length = length }
  function self.each_chunk(visit)
    for start = 1, #bytes, CHUNK_BYTES do
      visit(bytes:sub(start, start + CHUNK_BYTES - 1))
    end
  end
  return setmetatable(self, Array)
end

---The array refers to the buffer, and makes no copy of it.
---@param buffer bb.Buffer
---@return bb.Array
function Array.of_buffer(buffer)
  local self = { name = "buffer", type = buffer.type, length = #buffer, buffer = buffer }
  function self.each_chunk(visit)
    local step = math.floor(CHUNK_BYTES / core.element_bytes[self.type])
    for offset = 0, self.length - 1, step do
      local view <close> = self.buffer:view(offset, math.min(step, self.length - offset))
      visit(view:bytes())
    end
  end
  return setmetatable(self, Array)
end

---@param file file*
---@param path string
---@param tensor? string
---@return bb.StoredArray? array
---@return string? reason
local function read_header(file, path, tensor)
  local file_bytes = file:seek "end"
  if not file_bytes then
    return nil, "it is read more than once, so it must be a file and not a pipe"
  end
  file:seek "set"
  if path:lower():find "%.safetensors$" then
    return require("blasbench.arrays.safetensors").read_header(file, file_bytes, tensor)
  end
  local start = file:read(#npy.MAGIC) or ""
  if start == npy.MAGIC then
    return npy.read_header(file)
  elseif start:find "^PK" or start:find "^\x80" then
    return nil,
      "it is a zip archive or a pickle, such as .npz or .pt, and those are never opened; "
        .. "save the array with numpy.save or safetensors"
  elseif npy.MAGIC:sub(1, #start) == start then
    return nil, "it is cut short in its header"
  end
  return nil, "it is neither a .npy nor a .safetensors file"
end

---@param stored bb.StoredArray
---@param file_bytes integer
---@return string? reason
local function why_unusable(stored, file_bytes)
  local bytes = math.ceil(Array.count(stored.shape) * core.element_bytes[stored.type])
  local shape = Array.shape_text(stored.shape)
  if #stored.shape > Array.MAX_DIMENSIONS then
    local message = "it has %d dimensions, and the limit is %d; reshape it"
    return message:format(#stored.shape, Array.MAX_DIMENSIONS)
  elseif stored.offset + bytes > file_bytes then
    local message = "it is cut short: %s of shape %s needs %.0f bytes, but %.0f are there"
    return message:format(stored.type, shape, bytes, math.max(0, file_bytes - stored.offset))
  end
  for _, extent in ipairs(stored.shape) do
    if math.type(extent) ~= "integer" then
      return ("its shape %s is too large"):format(shape)
    end
  end
  return nil
end

---Reads and checks the header of a file. The data is not read yet.
---@param name string A path, or "FILE.safetensors:TENSOR".
---@return bb.Array
function Array.of_file(name)
  local path, tensor = name, nil
  local colon = select(2, name:lower():find(".safetensors:", 1, true))
  if colon then
    path, tensor = name:sub(1, colon - 1), name:sub(colon + 1)
  end
  ---@param reason string
  local function refuse(reason)
    core.usage_error(("cannot read %s: %s"):format(text.printable(name), reason))
  end

  local header_file <close> = files.open(path)
  local stored, reason = read_header(header_file, path, tensor)
  reason = reason or why_unusable(assert(stored), assert(header_file:seek "end"))
  if reason then
    refuse(reason)
  end
  ---@cast stored bb.StoredArray

  local length = math.floor(Array.count(stored.shape))
  local element_bytes = core.element_bytes[stored.type]
  local part_bytes = stored.type:find "^c" and element_bytes // 2 or element_bytes
  local self =
    { name = name, type = stored.type, length = length, shape = stored.shape, order = stored.order }
  function self.each_chunk(visit)
    local file <close> = files.open(path)
    file:seek("set", math.floor(stored.offset))
    for left = math.ceil(length * element_bytes), 1, -CHUNK_BYTES do
      local wanted = math.min(left, CHUNK_BYTES)
      local bytes = file:read(wanted) or ""
      if #bytes < wanted then
        refuse "it has changed since its header was read"
      end
      visit(stored.is_big_endian and core.swap_bytes(bytes, part_bytes) or bytes)
    end
  end
  return setmetatable(self, Array)
end

---Calls a function with each piece of the array's bytes, in order.
---@param visit fun(bytes: string)
function Array:read(visit)
  self.each_chunk(visit)
end

---Returns a hash of the type, the shape and the contents, as 16 hexadecimal digits.
---@return string
function Array:hash()
  if not self.known_hash then
    self.known_hash = 0
    self:read(function(bytes)
      self.known_hash = core.hash(bytes, self.known_hash)
    end)
  end
  local form = { self.type, Array.shape_text(self.shape or { self.length }), self.order }
  return ("%016x"):format(core.hash(table.concat(form), self.known_hash))
end

---Returns a new buffer with the array's elements, in their own type and order.
---@param device bb.Device
---@return bb.Buffer
function Array:upload(device)
  if self.buffer then
    return device:buffer(self.type, self.length):copy(self.buffer)
  end
  -- A chunk is whole bytes, so the last one may have a few elements too many.
  local element_bytes = core.element_bytes[self.type]
  local whole <close> =
    device:buffer(self.type, math.floor(math.ceil(self.length * element_bytes) / element_bytes))
  local offset, hash = 0, 0
  self:read(function(bytes)
    local view <close> = whole:view(offset)
    view:copy(bytes)
    offset = offset + math.floor(#bytes / element_bytes)
    if self.known_hash then
      hash = core.hash(bytes, hash)
    end
  end)
  if self.known_hash and hash ~= self.known_hash then
    core.usage_error(("%s has changed during the run"):format(text.printable(self.name)))
  end
  return whole:view(0, self.length)
end

---Converts what `upload` returned to a new buffer in BLAS's order: column-major matrices, one after
---another.
---@param uploaded bb.Buffer
---@param type_name? string The default is the array's own type.
---@return bb.Buffer
function Array:in_blas_order(uploaded, type_name)
  type_name = type_name or self.type
  if self.length == 0 then
    return uploaded:convert(type_name)
  end
  local shape = self.shape or { self.length }
  local batch, rows, columns = shape[#shape - 2] or 1, shape[#shape - 1] or 1, shape[#shape] or 1
  local caller = text.printable(self.name)
  return core.reorder(uploaded, self.order or "C", type_name, batch, rows, columns, caller)
end

return Array
