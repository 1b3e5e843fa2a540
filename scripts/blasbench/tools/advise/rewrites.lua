-- Small changes that may make an application's GEMMs faster, and how to make each one in PyTorch.
-- cuBLAS is column-major, so in PyTorch's `x @ w`, the matrix A is w and the matrix B is x.
local catalog = require "blasbench.schema.catalog"
local values = require "blasbench.util.values"

---`apply` returns a rewritten copy of a case, or nil if the rewrite does not change that case.
---@class bb.Rewrite
---@field name string
---@field how string Instructions for the user.
---@field group? string Rewrites of one group exclude each other, and only the best is reported.
---@field shared? boolean The rewrite must be made in all the calls that it changes, or in none.
---@field apply fun(case: table<string, any>): table<string, any>?

local rewrites = {}

local DIMENSIONS = { "m", "n", "k" }
---The matrices whose shape depends on each dimension.
local MATRICES_OF = { m = "acd", n = "bcd", k = "ab" }
local ADVISED_WORKSPACE_BYTES = 32 << 20

---@param value integer
---@param multiple number
---@return integer
local function round_up(value, multiple)
  return math.ceil(value / multiple) * math.ceil(multiple)
end

---Returns the number of elements in 16 bytes, which the fastest kernels load at once.
---@param case table<string, any>
---@return integer
local function vector_width(case)
  return math.ceil(16 / catalog.element_bytes(catalog.input_type(case)))
end

---Removes leading dimensions and strides from a case, so that they get their tight defaults. A
---stride of 0 stays, because it means that all batch entries share the operand.
---@param case table<string, any> It is changed in place, and returned.
---@param letters string The matrices, such as "ab".
---@return table<string, any>
local function repack(case, letters)
  for letter in letters:gmatch "." do
    case["ld" .. letter] = nil
    if case["stride" .. letter] ~= 0 then
      case["stride" .. letter] = nil
    end
  end
  case.ldaux = nil
  if case.stridebias ~= 0 then
    case.stridebias = nil
  end
  return case
end

---Returns a copy of a case with larger dimensions, or nil if no dimension changes.
---@param case table<string, any>
---@param pad fun(size: integer): integer? Returns the new size, or nil to keep the old one.
---@return table<string, any>?
local function padded(case, pad)
  local rewritten
  for _, name in ipairs(DIMENSIONS) do
    local size = pad(case[name])
    if size and size ~= case[name] then
      rewritten = repack(rewritten or values.merge(case), MATRICES_OF[name])
      rewritten[name] = size
    end
  end
  return rewritten
end

---A size is taken to be a size of the model, so it changes in every call that has it.
---@param old_size integer
---@param new_size integer
---@return bb.Rewrite
local function pad_one_size(old_size, new_size)
  local how = "Where the model has the size %d, use %d: a vocabulary in nn.Embedding and the "
    .. "last nn.Linear, a width in the layers on both sides of it, a number of tokens with "
    .. "torch.nn.functional.pad. Fill what is added with zeros, and slice or mask it out."
  return {
    name = ("pad %d to %d"):format(old_size, new_size),
    group = "pad " .. old_size,
    shared = true,
    how = how:format(old_size, new_size),
    apply = function(case)
      return padded(case, function(size)
        return size == old_size and new_size or nil
      end)
    end,
  }
end

---@param multiple integer
---@return bb.Rewrite
local function pad_every_size(multiple)
  return {
    name = ("pad every size to a multiple of %d"):format(multiple),
    shared = true,
    how = "Round all the model's sizes up at once, since one odd size is enough to lose the fast "
      .. "kernels. Fill what is added with zeros.",
    apply = function(case)
      return padded(case, function(size)
        return size > 1 and round_up(size, multiple) or nil
      end)
    end,
  }
end

---Each size is padded to a multiple of 16 bytes, and to a multiple of 64 or 128 elements if that
---adds at most a quarter. If two different sizes are unaligned, all are also padded at once.
---@param list bb.Rewrite[]
---@param case table<string, any>
local function add_paddings(list, case)
  local unaligned = {}
  for _, name in ipairs(DIMENSIONS) do
    local size = case[name]
    if size > 1 then
      local width = vector_width(case)
      if size % width ~= 0 and size ~= unaligned[1] then
        table.insert(unaligned, size)
      end
      for _, multiple in ipairs { width, 64, 128 } do
        local new_size = round_up(size, multiple)
        if new_size > size and (multiple == width or new_size <= 1.25 * size) then
          table.insert(list, pad_one_size(size, new_size))
        end
      end
    end
  end
  if unaligned[2] then
    table.insert(list, pad_every_size(vector_width(case)))
  end
end

---Returns the case with everything aligned to 16 bytes, and words for each thing that was not.
---@param case table<string, any>
---@return table<string, any>
---@return string[] unaligned Such as "m=4097".
function rewrites.aligned(case)
  local width, unaligned = vector_width(case), {}
  local aligned = repack(values.merge(case), "abcd")
  -- Only the length of a matrix's stored columns matters. That of C is m.
  local is_column_length = {
    m = true,
    n = case.transb ~= "N",
    k = case.transa ~= "N" or case.transb == "N",
  }
  for _, name in ipairs(DIMENSIONS) do
    if is_column_length[name] and case[name] % width ~= 0 then
      table.insert(unaligned, name .. "=" .. case[name])
      aligned[name] = round_up(case[name], width)
    end
  end
  local has_odd_size = unaligned[1] ~= nil
  for letter in ("abc"):gmatch "." do
    for _, name in ipairs { "ld" .. letter, "stride" .. letter } do
      if not has_odd_size and (case[name] or 0) % width ~= 0 then
        table.insert(unaligned, name .. "=" .. case[name])
      end
    end
    local align_key = "align" .. letter
    if (case[align_key] or 16) < 16 then
      table.insert(unaligned, align_key .. "=" .. case[align_key])
    end
    aligned[align_key] = nil
  end
  return aligned, unaligned
end

---The rewrites that are tried for every application.
---@type bb.Rewrite[]
local GENERAL_REWRITES = {
  {
    name = "pad the leading dimensions",
    how = "Keep the shapes, and give each row a stride that is a multiple of 16 bytes: allocate "
      .. "torch.empty(rows, wider)[:, :columns], and pass such a tensor as out= for a result.",
    apply = function(case)
      local rewritten
      for letter in ("abcd"):gmatch "." do
        local ld = case["ld" .. letter]
        if ld and ld > 1 and ld % vector_width(case) ~= 0 then
          rewritten = repack(rewritten or values.merge(case), letter)
          -- This is a multiple of 128 bytes, the length of a cache line.
          rewritten["ld" .. letter] = round_up(ld, 8 * vector_width(case))
        end
      end
      return rewritten
    end,
  },
  {
    name = "align the operands",
    how = "An operand starts part of the way into its allocation, as a slice or a part of a flat "
      .. "buffer does. Start it at a multiple of 256 bytes, or give it its own with .clone().",
    apply = function(case)
      if not (case.aligna or case.alignb or case.alignc) then
        return nil
      end
      local rewritten = values.merge(case)
      rewritten.aligna, rewritten.alignb, rewritten.alignc = nil, nil, nil
      return rewritten
    end,
  },
  {
    name = "give a workspace of 32 MiB",
    shared = true,
    how = "Set CUBLASLT_WORKSPACE_SIZE=32768 and CUBLAS_WORKSPACE_CONFIG=:4096:8 before PyTorch "
      .. "starts.",
    apply = function(case)
      local bytes = tonumber(case.workspace)
      if bytes and bytes < ADVISED_WORKSPACE_BYTES then
        return values.merge(case, { workspace = ADVISED_WORKSPACE_BYTES })
      end
      return nil
    end,
  },
}

local PYTORCH_OPERANDS = {
  a = "the right operand of torch.matmul (in a forward pass, the weight)",
  b = "the left operand of torch.matmul (in a forward pass, the input)",
  ab = "both operands of torch.matmul",
}

---Adds the rewrites that store A, B or both transposed. They change only this one call.
---@param list bb.Rewrite[]
---@param case table<string, any>
---@param number integer The call's number in the report.
local function add_transposes(list, case, number)
  for _, letters in ipairs { "a", "b", "ab" } do
    table.insert(list, {
      name = ("transpose %s in call %d"):format(letters:upper():gsub("AB", "A and B"), number),
      group = "layout " .. number,
      how = "Store " .. PYTORCH_OPERANDS[letters]
        .. " the other way round: t.mT.contiguous().mT, or "
        .. "t.contiguous() if it is transposed now. The copy is not counted, nor are other calls "
        .. "that use that tensor.",
      apply = function(other)
        if other ~= case then
          return nil
        end
        local rewritten = repack(values.merge(case), letters)
        for letter in letters:gmatch "." do
          rewritten["trans" .. letter] = case["trans" .. letter] == "N" and "T" or "N"
        end
        return rewritten
      end,
    })
  end
end

---Returns the rewrites to try, each name only once.
---@param cases table<string, any>[] The cases of the significant calls, in the report's order.
---@param numbers integer[] The number of each of those calls in the report.
---@return bb.Rewrite[]
function rewrites.for_cases(cases, numbers)
  local all = {}
  for _, case in ipairs(cases) do
    add_paddings(all, case)
  end
  table.move(GENERAL_REWRITES, 1, #GENERAL_REWRITES, #all + 1, all)
  for index, case in ipairs(cases) do
    if case.transa ~= "C" and case.transb ~= "C" then
      add_transposes(all, case, numbers[index])
    end
  end

  local distinct, seen = {}, {}
  for _, rewrite in ipairs(all) do
    if not seen[rewrite.name] then
      seen[rewrite.name] = true
      table.insert(distinct, rewrite)
    end
  end
  return distinct
end

return rewrites
