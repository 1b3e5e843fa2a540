-- The nearby choices that may make an application's GEMMs faster, and how to make each in PyTorch.
-- cuBLAS is column-major, so of PyTorch's `x @ w`, A is w and B is x.
local catalog = require "blasbench.schema.catalog"
local values = require "blasbench.util.values"

---@class bb.Change
---@field name string
---@field how string
---@field group? string of changes that exclude each other, of which only the best is reported
---@field shared? boolean it cannot be made in some calls and not in others
---@field apply fun(case: table<string, any>): table<string, any>? the changed case, if it changes

local changes = {}

local DIMENSIONS, USUAL_WORKSPACE = { "m", "n", "k" }, 32 << 20

---@param value integer
---@param unit number
---@return integer
local function rounded_up(value, unit)
  return math.ceil(value / unit) * math.ceil(unit)
end

---The elements in 16 bytes, which the fastest kernels load at once.
---@param case table<string, any>
---@return integer
local function grain(case)
  return math.ceil(16 / catalog.element_bytes(case.atype))
end

---@param case table<string, any>
---@param letters string the matrices that are to be packed anew
---@return table<string, any>
local function repacked(case, letters)
  for letter in letters:gmatch "." do
    case["ld" .. letter] = nil
    case["stride" .. letter] = case["stride" .. letter] == 0 and 0 or nil
  end
  case.ldaux, case.stridebias = nil, case.stridebias == 0 and 0 or nil
  return case
end

local MATRICES_OF = { m = "acd", n = "bcd", k = "ab" }

---@param case table<string, any>
---@param larger fun(value: integer): integer?
---@return table<string, any>?
local function padded(case, larger)
  local changed
  for _, name in ipairs(DIMENSIONS) do
    local value = larger(case[name])
    if value and value ~= case[name] then
      changed = repacked(changed or values.merge(case), MATRICES_OF[name])
      changed[name] = value
    end
  end
  return changed
end

---A size is one of the model's, so it changes in every call that has it.
---@param list bb.Change[]
---@param case table<string, any>
local function add_paddings(list, case)
  local odd = {}
  for _, name in ipairs(DIMENSIONS) do
    local size = case[name]
    odd[#odd + 1] = size > 1 and size % grain(case) ~= 0 and size ~= odd[1] and size or nil
    for _, unit in ipairs(size > 1 and { grain(case), 64, 128 } or {}) do
      local larger = rounded_up(size, unit)
      local how = "Where the model has the size %d, use %d: a vocabulary in nn.Embedding and the "
        .. "last nn.Linear, a width in the layers on both sides of it, a number of tokens with "
        .. "torch.nn.functional.pad. Fill what is added with zeros, and slice or mask it out."
      list[#list + 1] = larger > size and (unit == grain(case) or larger <= 1.25 * size) and {
        name = ("pad %d to %d"):format(size, larger),
        group = "pad " .. size,
        shared = true,
        how = how:format(size, larger),
        apply = function(other)
          return padded(other, function(value)
            return value == size and larger or nil
          end)
        end,
      } or nil
    end
  end
  list[#list + 1] = odd[2] and {
    name = ("pad every size to a multiple of %d"):format(grain(case)),
    shared = true,
    how = "Round all the model's sizes up at once, since one odd size is enough to lose the fast "
      .. "kernels. Fill what is added with zeros.",
    apply = function(other)
      return padded(other, function(value)
        return value > 1 and rounded_up(value, grain(case)) or nil
      end)
    end,
  }
end

---@type bb.Change[]
local EVERYWHERE = {
  {
    name = "pad the leading dimensions",
    how = "Keep the shapes, and give each row a stride that is a multiple of 16 bytes: allocate "
      .. "torch.empty(rows, wider)[:, :columns], and pass such a tensor as out= for a result.",
    apply = function(case)
      local changed
      for letter in ("abcd"):gmatch "." do
        local step = case["ld" .. letter]
        if step and step > 1 and step % grain(case) ~= 0 then
          changed = repacked(changed or values.merge(case), letter)
          changed["ld" .. letter] = rounded_up(step, 8 * grain(case))
        end
      end
      return changed
    end,
  },
  {
    name = "align the operands",
    how = "An operand starts part of the way into its allocation, as a slice or a part of a flat "
      .. "buffer does. Start it at a multiple of 256 bytes, or give it its own with .clone().",
    apply = function(case)
      local changed = values.merge(case)
      changed.aligna, changed.alignb, changed.alignc = nil, nil, nil
      return (case.aligna or case.alignb or case.alignc) and changed
    end,
  },
  {
    name = "give a workspace of 32 MiB",
    shared = true,
    how = "Set CUBLASLT_WORKSPACE_SIZE=32768 and CUBLAS_WORKSPACE_CONFIG=:4096:8 before PyTorch "
      .. "starts.",
    apply = function(case)
      local small = (tonumber(case.workspace) or USUAL_WORKSPACE) < USUAL_WORKSPACE
      return small and values.merge(case, { workspace = USUAL_WORKSPACE }) or nil
    end,
  },
}

local TRANSPOSED = {
  a = "the right operand of torch.matmul (in a forward pass, the weight)",
  b = "the left operand of torch.matmul (in a forward pass, the input)",
  ab = "both operands of torch.matmul",
}

---@param list bb.Change[]
---@param case table<string, any>
---@param number integer the call's, in the report
local function add_layouts(list, case, number)
  for _, letters in ipairs { "a", "b", "ab" } do
    list[#list + 1] = {
      name = ("transpose %s in call %d"):format(letters:upper():gsub("AB", "A and B"), number),
      group = "layout " .. number,
      how = "Store " .. TRANSPOSED[letters] .. " the other way round: t.mT.contiguous().mT, or "
        .. "t.contiguous() if it is transposed now. The copy is not counted, nor are other calls "
        .. "that use that tensor.",
      apply = function(other)
        local changed = other == case and repacked(values.merge(case), letters) or nil
        for letter in (changed and letters or ""):gmatch "." do
          changed["trans" .. letter] = case["trans" .. letter] == "N" and "T" or "N"
        end
        return changed
      end,
    }
  end
end

---@param cases table<string, any>[] those that matter, from the first call on
---@param numbers integer[] theirs in the report
---@return bb.Change[]
function changes.for_cases(cases, numbers)
  local all, list, seen = {}, {}, {}
  for _, case in ipairs(cases) do
    add_paddings(all, case)
  end
  table.move(EVERYWHERE, 1, #EVERYWHERE, #all + 1, all)
  for index, case in ipairs(cases) do
    if case.transa ~= "C" and case.transb ~= "C" then
      add_layouts(all, case, numbers[index])
    end
  end
  for _, change in ipairs(all) do
    list[#list + 1], seen[change.name] = not seen[change.name] and change or nil, true
  end
  return list
end

return changes
