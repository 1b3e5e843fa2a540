-- A [Trace] line of cuBLASLt's log, as a case. Fields that are at their default are not logged.
local addresses = require "blasbench.import.log.addresses"
local names = require "blasbench.schema.cuda_names"

---One kind of call in a log.
---@class bb.Call
---@field name string of the function
---@field case? table<string, any>
---@field problem? string why it has no case
---@field assumed string[] the keys of what it needs said
---@field inner? boolean cuBLASLt logged it, for a call of the classic API
---@field count integer
---@field row? bb.Row once it is planned

local lt = {}

---@param words string such as "a=1 b=[c=2 d=3]"
---@return table<string, any>
local function fields_of(words)
  local found = {}
  local flat = words:gsub("([%w_]+)=(%b[])", function(name, inside)
    found[name] = fields_of(inside:sub(2, -2))
    return ""
  end)
  for name, value in flat:gmatch "([%w_]+)=(%S+)" do
    found[name] = value
  end
  return found
end

---@param problem string
---@return any
local function give_up(problem)
  error({ problem = problem }, 0)
end

---@param value any
---@return integer
local function whole(value)
  return math.tointeger(tonumber(value or "")) or give_up "its line is damaged"
end

local SCALES = {
  SCALAR_32F = "scalar", OUTER_VEC_32F = "vector", VEC128_32F = "vec128",
  BLK128x128_32F = "block128", VEC32_UE8M0 = "mx", VEC16_UE4M3 = "nv",
}

---The fields of a product's descriptor that `add_operation` has dealt with, or that change nothing.
local KNOWN = {}
for name in ([[computeType scaleType transa transb epilogue biasPointer biasDataType biasBatchStride
  epilogueAuxPointer epilogueAuxLd epilogueAuxDataType epilogueAuxBatchStride
  epilogueAuxScalePointer epilogueAuxAmaxPointer aScalePointer bScalePointer cScalePointer
  dScalePointer dOutScalePointer aScaleMode bScaleMode dOutScaleMode amaxDPointer
  fastAccumulationFlag smCountTarget pointerMode emulationDesc]]):gmatch "%S+" do
  KNOWN[name:lower()] = true
end

---@param case table<string, any>
---@param line table<string, any>
---@param letters string of the matrices that it has
local function add_matrices(case, line, letters)
  local order = {}
  for letter in letters:gmatch "." do
    local layout, low = line[letter .. "desc"], letter:lower()
    if type(layout) ~= "table" or not layout.type then
      give_up "its line is damaged"
    end
    order[letter] = ({ ORDER_COL = "C", ORDER_ROW = "R" })[layout.order or "ORDER_COL"]
      or give_up("blasbench has no " .. layout.order)
    case[letter == "D" and "outtype" or low .. "type"] = names.type(layout.type)
    case["ld" .. low] = whole(layout.ld)
    case.batch = math.max(case.batch or 1, whole(layout.batchCount or 1))
    case["stride" .. low] = whole(layout.stridedBatchOffset or 0)
    local aligned = "align" .. (letter == "D" and "c" or low)
    case[aligned] = math.min(case[aligned] or 256, addresses.alignment(line[letter]) or 256)
  end
  if order.D and order.D ~= order.C then
    give_up "blasbench gives C and D one order"
  end
  case.order = order.A .. (order.B or "C") .. order.C
  for letter in (case.batch == 1 and "abcd" or ""):gmatch "." do
    case["stride" .. letter] = nil
  end
end

---@param case table<string, any>
---@param descriptor table<string, any>
local function add_flags(case, descriptor)
  for _, name in ipairs { "transa", "transb" } do
    case[name] = (descriptor[name] or "N"):gsub("^OP_", "")
  end
  local mode = (descriptor.pointerMode or "HOST"):gsub("^POINTER_", ""):gsub("^MODE_", "")
  case.pointer_mode = ({ HOST = "host", DEVICE = "device" })[mode]
    or give_up "blasbench has no vector of alphas"
end

---@param case table<string, any>
---@param operation table<string, any>
local function add_operation(case, operation)
  local given = {}
  for name, value in pairs(operation) do
    given[name:lower()] = KNOWN[name:lower()] and value
      or give_up(("blasbench has no %s"):format(name))
  end
  add_flags(case, operation)
  names.set_compute(case, given.computetype or give_up "its line is damaged")
  local strategy = type(given.emulationdesc) == "table" and given.emulationdesc.strategy
  case.emulation = strategy and strategy:match "[^_]*$" or nil
  case.epilogue = given.epilogue and given.epilogue:gsub("^EPILOGUE_", ""):lower()
  case.biastype = given.biasdatatype and names.type(given.biasdatatype)
  case.stridebias = given.biasbatchstride and whole(given.biasbatchstride)
  case.auxtype = given.epilogueauxdatatype and names.type(given.epilogueauxdatatype)
  case.ldaux = given.epilogueauxld and whole(given.epilogueauxld)
  case.fast_accum = (given.fastaccumulationflag or "0") ~= "0" or nil
  case.sm_count = given.smcounttarget and whole(given.smcounttarget)
  for _, letter in ipairs { "a", "b", "c", "d" } do
    local mode = given[letter .. "scalemode"] or "SCALAR_32F"
    if addresses.alignment(given[letter .. "scalepointer"]) then
      case[letter .. "scale"] = SCALES[mode] or give_up("blasbench has no scale mode " .. mode)
    end
  end
  case.auxscale = addresses.alignment(given.epilogueauxscalepointer) and "scalar"
  case.amax = addresses.alignment(given.amaxdpointer) and true
  case.auxamax = addresses.alignment(given.epilogueauxamaxpointer) and true
end

---A call of the classic API is made through that again. What it gave cuBLASLt as the workspace and
---the multiprocessors was its own choice.
---@param case table<string, any>
---@param listed boolean whether its batch is an array of pointers
local function make_classic(case, listed)
  case.routine = case.batch == 1 and "gemm" or listed and "gemmbatchedex" or "gemmstridedbatchedex"
  case.impl, case.batch = "cublas", case.batch > 1 and case.batch or nil
  for name in ("order workspace sm_count ldd strided out_of_place"):gmatch "%S+" do
    case[name] = nil
  end
  for letter in (listed and "abc" or ""):gmatch "." do
    case["stride" .. letter], case["align" .. letter] = nil, nil
  end
end

---@param line table<string, any>
---@param call bb.Call
---@return table<string, any>
local function product(line, call)
  local case = { routine = "gemm", impl = "cublaslt" }
  local without_c = type(line.Cdesc) == "table" and not line.Cdesc.type
  line.Cdesc = without_c and line.Ddesc or line.Cdesc
  add_matrices(case, line, "ABCD")
  add_operation(case, type(line.computeDesc) == "table" and line.computeDesc or {})
  case.m, case.n = whole(line.Ddesc.rows), whole(line.Ddesc.cols)
  case.k = whole(case.transa == "N" and line.Adesc.cols or line.Adesc.rows)
  case.workspace = whole(line.workSpaceSizeInBytes or 0)
  case.out_of_place = line.outOfPlace ~= "0" and line.outOfPlace ~= nil or nil
  if not case.out_of_place then
    case.ldd, case.strided = nil, nil
  end
  case.beta = tonumber(line.beta or "") or 1
  call.assumed[1] = not tonumber(line.beta or "") and "beta_one" or nil
  if case.ldc == 0 and case.out_of_place then
    case.ldc, case.stridec, call.assumed[#call.assumed + 1] = case.ldd, case.strided, "broadcast"
  end
  local listed = line.Adesc.batchMode == "POINTER_ARRAY"
  if call.inner then
    make_classic(case, listed)
  elseif listed then
    give_up "blasbench has no cuBLASLt batch of pointers"
  end
  call.assumed[#call.assumed + 1] = call.inner and "classic" or "heuristic"
  return case
end

---@param line table<string, any>
---@param call bb.Call
---@return table<string, any>
local function transform(line, call)
  if not addresses.alignment(line.A) then
    call.inner = true
    give_up "it only scales or clears a matrix, for a call that cuBLAS's own log would name"
  end
  local case, adds = { routine = "transform" }, addresses.alignment(line.B) ~= nil
  add_matrices(case, line, adds and "ABC" or "AC")
  add_flags(case, type(line.transformDesc) == "table" and line.transformDesc or {})
  case.m, case.n, case.beta = whole(line.Cdesc.rows), whole(line.Cdesc.cols), adds and 1 or 0
  call.assumed[1] = adds and "beta_one" or nil
  return case
end

---@param name string the function's
---@param words string the rest of its line, with its addresses marked
---@return bb.Call
function lt.call(name, words)
  local call = { name = name, assumed = {}, count = 0 }
  call.inner = name:find "^cublasLt%u%u+Matmul$" ~= nil
  local ok, found = pcall(function()
    local line = fields_of(words)
    if not words:find " stream=$" then
      give_up "its line is cut off"
    end
    return (name == "cublasLtMatrixTransform" and transform or product)(line, call)
  end)
  call.case = ok and found or nil
  call.problem = not ok and (type(found) == "table" and found.problem or "its line is damaged")
    or nil
  return call
end

return lt
