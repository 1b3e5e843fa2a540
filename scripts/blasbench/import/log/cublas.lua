-- cuBLAS's own log: an "I!" line for each call, and "i!" lines for its arguments and its handle.
-- What a handle was told earlier is followed, since it changes what later calls do.
local addresses = require "blasbench.import.log.addresses"
local core = require "blasbench.core"
local keys = require "blasbench.schema.keys"
local names = require "blasbench.schema.cuda_names"

---Counts a call, which is made only if its id is new.
---@alias bb.Note fun(id: string, make: fun(): bb.Call)

---@class bb.ClassicLog
---@field private note bb.Note
---@field private handles table<string, table<string, any>> their keys, by process and address
---@field private name? string of the function whose record is being read
---@field private lines string[] its arguments so far
---@field private last? string the name of the call before
local Classic = {}
Classic.__index = Classic

---@type table<string, { routine: bb.Routine, entry: bb.Entry, wide: boolean }>
local by_symbol = {}
for _, routine in ipairs(core.routines) do
  for _, entry in ipairs(routine.entries) do
    by_symbol[entry.symbol] = { routine = routine, entry = entry, wide = false }
    by_symbol[entry.symbol_64 or ""] = { routine = routine, entry = entry, wide = true }
  end
end

---The key that each sets, from its last argument. A new stream discards the workspace.
local SETTERS = {
  cublasSetWorkspace_v2 = "workspace", cublasSetStream_v2 = "stream",
  cublasSetPointerMode_v2 = "pointer_mode", cublasSetAtomicsMode = "atomics",
  cublasSetSmCountTarget = "sm_count", cublasSetEmulationStrategy = "emulation",
  cublasDestroy_v2 = "gone",
}

local KEY_OF = { batchcount = "batch", batchsize = "batch", mode = "side", computetype = "compute" }
local PIVOTS = { p = true, devipiv = true, pivotarray = true }
local FLAGS = {
  LEFT = "L", RIGHT = "R", LOWER = "L", UPPER = "U", NON_UNIT = "N", UNIT = "U",
}
local MATHS = {
  PEDANTIC = "pedantic", TF32_TENSOR_OP = "tf32", FP32_EMULATED_BF16X9 = "bf16x9",
  FP64_EMULATED_FIXEDPOINT = "fixed_point",
}

---@param value string such as 512 or CUBLAS_OP_T(1)
---@return integer?
local function number_in(value)
  return math.tointeger(tonumber(value:match "^%-?%d+" or value:match "%((%-?%d+)%)" or ""))
end

---@param case table<string, any>
---@param routine bb.Routine
---@param name string an argument's, in lower case
---@param value string
local function add_argument(case, routine, name, value)
  local key, word = KEY_OF[name] or name, value:match "^[%w_]*"
  if routine.has["align" .. name] then
    case["align" .. name] = addresses.alignment(value)
  elseif PIVOTS[name] and routine.has.pivoting then
    case.pivoting = addresses.alignment(value) ~= nil
  elseif not routine.has[key] or word == "POINTER" then
    return
  elseif key == "compute" then
    names.set_compute(case, word)
  elseif keys.by_name[key].group == "type" then
    case[key] = names.type(word)
  elseif keys.by_name[key].choices then
    word = word:gsub("^CUBLAS_%u+_", ""):gsub("^MODE_", "")
    case[key] = FLAGS[word] or word
  else
    case[key] = number_in(value) or value
  end
end

---@param case table<string, any>
---@param modes string what the record gives as MathMode
local function add_math(case, modes)
  for mode in modes:gmatch "CUBLAS_([%w_]+)" do
    case.math = MATHS[mode:gsub("_MATH$", "")] or case.math
    case.reduction = mode:find "DISALLOW_REDUCED" and "compute" or case.reduction
  end
end

---With narrow inputs and the library's own choice, GemmEx is just what `gemm` calls.
---@param case table<string, any>
local function simplify(case)
  local narrow = case.atype == "f16" or case.atype == "bf16" or case.atype == "i8"
  if narrow and (case.algo == -1 or case.algo == 99) then
    case.algo, case.routine = nil, case.routine == "gemmex" and "gemm" or case.routine
  end
end

---@param name string
---@param arguments string their lines
---@param state table<string, any>
---@param modes string
---@return bb.Call
local function call_of(name, arguments, state, modes)
  local call, known = { name = name, assumed = {}, count = 0 }, by_symbol[name]
  if not known then
    call.problem = "blasbench has no such routine"
    return call
  elseif known.routine.has.group_count then
    call.problem = "the log has only the addresses of its groups' shapes"
    return call
  end
  local routine = known.routine
  local case = { routine = known.entry.name, impl = "cublas", int64 = known.wide or nil }
  for key, value in pairs(state) do
    case[key] = value
  end
  local seen = {}
  for argument, value in arguments:gmatch "i! +([%w_]+): type=[^;\n]*; val=([^\n]*)" do
    if seen[argument] then
      call.problem = "its record is mixed with another"
      return call
    end
    seen[argument] = true
    add_argument(case, routine, argument:lower(), value)
  end
  for _, argument in ipairs(routine.arguments) do
    if argument.kind == "key" and case[argument.name] == nil then
      call.problem = ("its record lacks %s"):format(argument.name)
      return call
    end
    call.assumed[#call.assumed + 1] = argument.array == "members" and "listed" or nil
  end
  add_math(case, modes)
  simplify(case)
  -- Scaling by 1 would do nothing.
  case.alpha = routine.name:find "scal" and 0.5 or nil
  call.assumed[#call.assumed + 1] = routine.has.beta and "beta_zero" or nil
  call.assumed[#call.assumed + 1] = (routine.has.flag or routine.has.c) and "rotation" or nil
  call.case = case
  return call
end

---@param note bb.Note
---@return bb.ClassicLog
function Classic.new(note)
  return setmetatable({ note = note, handles = {}, lines = {} }, Classic)
end

local CHOICES = {
  pointer_mode = { [0] = "host", "device" },
  atomics = { [0] = "not_allowed", "allowed" },
  emulation = { [0] = "default", "performant", "eager" },
}

---@param key string
---@param handle string
function Classic:set(key, handle)
  local state = self.handles[handle] or {}
  self.handles[handle] = key ~= "gone" and state or nil
  if key == "stream" then
    state.workspace = nil
  elseif key ~= "gone" then
    local number = number_in((self.lines[#self.lines] or ""):match "val=(%S*)" or "")
    state[key] = CHOICES[key] and CHOICES[key][number] or not CHOICES[key] and number or nil
  end
end

---@param line string the one that names the process and the handle
function Classic:finish(line)
  local name = self.name --[[@as string]]
  local handle = (line:match "Process=%d+" or "") .. (line:match "Handle=[^;]*" or "")
  self.name = nil
  if SETTERS[name] then
    self:set(SETTERS[name], handle)
    return
  end
  -- These two do their work through a typed call, which is logged as well.
  local inner = (self.last == "cublasRotgEx" or self.last == "cublasRotmgEx")
    and name:find "^cublas%urotm?g_v2$"
  self.last = name
  if inner then
    return
  end
  local state, modes = self.handles[handle] or {}, line:match "MathMode=(.*)" or ""
  local arguments = addresses.marked(table.concat(self.lines, "\n", 2))
  local id = ("%s %s %s %s %s %s %s %s"):format(
    name, modes, state.workspace, state.pointer_mode, state.atomics, state.sm_count,
    state.emulation, arguments
  )
  self.note(id, function()
    return call_of(name, arguments, state, modes)
  end)
end

---Counts a record that has not reached its end.
function Classic:cut_off()
  local name = self.name
  self.name = nil
  if name and not SETTERS[name] then
    self.note(name, function()
      return { name = name, problem = "its record is cut off", assumed = {}, count = 0 }
    end)
  end
end

---@param line string from its "I!" on
function Classic:begin(line)
  self:cut_off()
  local name = line:match " (cublas[%w_]*)%("
  local chore = name
    and (name:find "^cublas[GS]et%u" or name:find "^cublasCreate" or name:find "^cublasLogger")
  if name and (SETTERS[name] or not chore) then
    self.name, self.lines = name, {}
  end
end

---@return boolean whether the lines that follow matter
function Classic:is_open()
  return self.name ~= nil
end

---@param line string
---@return boolean whether it was the record's
function Classic:add(line)
  local at = line:find("i!  ", 1, true)
  if at and line:find(": type=", at, true) and #self.lines < 100 then
    self.lines[#self.lines + 1] = at == 1 and line or line:sub(at)
    return true
  end
  at = line:find("i!Process=", 1, true) or line:find("i! Process=", 1, true)
  if at then
    self:finish(line:sub(at))
  end
  return at ~= nil
end

return Classic
