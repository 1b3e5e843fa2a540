-- The defects of libraries that blasbench knows. A failed row that fits one gets a label, so that
-- the library's bug is not taken for a bad GPU. A label never changes a status.
--
-- Keep each condition as narrow as the defect, because a label excuses the failure.
local catalog = require "blasbench.schema.catalog"
local keys = require "blasbench.schema.keys"

---@class bb.KnownDefect
---@field library string The first word of its `library_version`.
---@field from? string The first version that has it. Without this, all earlier ones may.
---@field fixed_in? string The first version without it. If that is not known, only `from` counts.
---@field patches? string[] Fixes for older versions. Each covers its own major and minor number.
---@field capability? string A pattern for the compute capabilities that have it.
---@field build? string A word that `library_version` must have.
---@field number? string NVIDIA's number for it.
---@field what string
---@field shown_by string The arguments of `blasbench sweep` for a case that shows it.
---@field codes string The reason codes that it gives.
---@field routines string
---@field when fun(row: bb.Row): boolean?

local known_defects = {}

local GEMMS = "gemm gemmex sgemmex gemmbatched gemmbatchedex gemmstridedbatched "
  .. "gemmstridedbatchedex"

---Returns whether some number of splits leaves a remainder of k, and gives each whole stages.
---@param row bb.Row
---@return boolean
local function can_split_badly(row)
  local splits = math.tointeger(tostring(row.algo_in_full):match "^a66%-.*%-k(%d+)")
  local element_bytes = catalog.element_bytes(catalog.input_type(row))
  if element_bytes > 4 or (row.algo_in_full and not splits) then
    return false
  end
  -- A stage has 128 bytes of each row. The classic API does not tell its number of splits.
  local stage = 128 // element_bytes
  for count = splits or 2, splits or 64 do
    if row.k % count ~= 0 and row.k >= stage * count and row.k // count % stage == 0 then
      return true
    end
  end
  return false
end

---@param row bb.Row
---@return boolean
local function has_wide_matrix(row)
  for ld, type in pairs { lda = "atype", ldb = "btype", ldc = "ctype", ldd = "outtype" } do
    local element_bytes = catalog.element_bytes(row[type] or catalog.input_type(row))
    if (row[ld] or 0) * element_bytes >= 1 << 31 then
      return true
    end
  end
  return false
end

---Returns whether the last column of one of a transform's matrices starts after 2^31 elements.
---@param row bb.Row
---@return boolean
local function transforms_long_matrix(row)
  for ld, trans in pairs { lda = row.transa, ldb = row.transb, ldc = "N" } do
    local columns = trans == "N" and row.n or row.m
    if row.order == "col" and (row[ld] or 0) * (columns - 1.0) >= 2 ^ 31 then
      return true
    end
  end
  return false
end

---@param row bb.Row
---@return boolean
local function may_emulate_cf64(row)
  return row.type == "cf64" and row.math == "fixed_point"
end

---The numbers and versions of cuBLAS are from NVIDIA's release notes.
---@type bb.KnownDefect[]
known_defects.list = {
  {
    library = "cuBLAS", number = "6580689", from = "12.6.3", fixed_in = "13.8.0",
    capability = "^[19]", codes = "wrong_result", routines = GEMMS,
    what = "a split sum drops its last terms",
    shown_by = "gemm --type hss --transa T --m 128 --n 128 --k 11528",
    when = can_split_badly,
  },
  {
    library = "cuBLAS", number = "6207926", from = "13.1.0", fixed_in = "13.7.0",
    codes = "wrong_result", routines = "gemv gemvstridedbatched",
    what = "emulated zgemv is wrong with trans=C and incy above 1",
    shown_by = "zgemv --size 64 --trans C --incy 2 --math fixed_point --emulation eager",
    when = function(row)
      return may_emulate_cf64(row) and row.trans == "C" and row.incy > 1 and (row.batch or 1) == 1
    end,
  },
  {
    library = "cuBLAS", number = "5720478", from = "13.1.0", fixed_in = "13.3.0",
    codes = "wrong_result device_lost", routines = "gemm gemmex trsm",
    what = "an emulated complex product overflows an index of 32 bits",
    shown_by = "zgemm --m 46344 --n 46344 --k 16 --math fixed_point --emulation eager "
      .. "--workspace 8Gi",
    when = function(row)
      return may_emulate_cf64(row) and 2.0 * row.m * row.n + row.m >= 2 ^ 32
    end,
  },
  {
    library = "cuBLAS", number = "CUB-9572", from = "12.6.3", fixed_in = "13.3.0",
    patches = { "12.8.5", "12.9.2", "13.1.1", "13.2.2" },
    capability = "^[19]", codes = "wrong_result device_lost", routines = GEMMS,
    what = "a leading dimension of 2^31 bytes overflows",
    shown_by = "gemm --type bf16 --impl cublaslt --transa T --m 8 --n 128 --k 128 --lda "
      .. "1073741832",
    when = has_wide_matrix,
  },
  {
    library = "cuBLAS", from = "13.1.0", codes = "wrong_result", routines = "gemm",
    what = "with alpha=0, beta=1 and m or n of 1, cuBLASLt writes no D and applies no epilogue",
    shown_by = "gemm --type f16 --transa T --transb T --m 32 --n 1 --k 3 --alpha 0 --beta 1 "
      .. "--out-of-place true",
    when = function(row)
      return row.alpha == 0 and row.beta == 1 and (row.m == 1 or row.n == 1)
        and (row.out_of_place or row.epilogue ~= "default")
    end,
  },
  {
    library = "cuBLAS", from = "13.1.0", codes = "wrong_result", routines = "gemm",
    what = "a bias gradient is wrong with m=1, or with alpha=0 and n=1",
    shown_by = "gemm --type f16 --transa T --transb T --m 32 --n 1 --k 21 --alpha 0 --epilogue "
      .. "bgradb",
    when = function(row)
      local is_idle_column = row.alpha == 0 and row.n == 1
      return (row.epilogue == "bgradb" and row.m == 1)
        or (row.epilogue:find "^bgrad" ~= nil and is_idle_column)
    end,
  },
  {
    library = "cuBLAS", from = "13.1.0", codes = "device_lost", routines = "gemm",
    what = "in a batch, algorithm 23 uses a misaligned address if ldd is less aligned than ldc",
    shown_by = "gemm --type hhh --transa T --m 112 --n 48 --k 16 --aligna 4 --beta 1 --batch "
      .. "17 --out-of-place true --ldd 113",
    when = function(row)
      local is_less_aligned = row.ldd and row.ldd & -row.ldd < math.min(8, row.ldc & -row.ldc)
      return is_less_aligned and row.batch > 1 and tostring(row.algo_in_full):find "^a23%-" ~= nil
    end,
  },
  {
    library = "cuBLAS", from = "13.1.0", codes = "wrong_result device_lost", routines = "transform",
    what = "an offset of 2^31 elements overflows in a transform",
    shown_by = "transform --type bf16 --transa T --m 3 --n 32 --lda 1073741840",
    when = transforms_long_matrix,
  },
  {
    library = "cuBLAS", from = "13.1.0", codes = "wrong_result", routines = "trsmbatched",
    what = "with alpha=0 and side=R, the last columns of B are not set to zero",
    shown_by = "trsmbatched --type f64 --m 1 --n 130 --batch 2 --side R --trans T --alpha 0",
    when = function(row)
      return row.alpha == 0 and row.side == "R"
    end,
  },
  {
    library = "cuBLAS", from = "13.1.0", codes = "failed", routines = "gemmbatched gemmbatchedex",
    what = "an emulated gemmBatched fails with k=0",
    shown_by = "zgemmbatched --size 16 --k 0 --beta 2 --math fixed_point --emulation eager",
    when = function(row)
      return row.math == "fixed_point" and row.type:find "f64$" ~= nil and row.k == 0
    end,
  },
  {
    library = "cuBLAS", from = "13.1.0", codes = "wrong_result", routines = "syr2k her2k",
    what = "the rows after 32768 are wrong if lda and ldb differ",
    shown_by = "ssyr2k --n 33000 --k 16 --ldb 33008",
    when = function(row)
      return row.n > 32768 and row.lda ~= row.ldb
    end,
  },
  {
    library = "OpenBLAS", from = "0.3.24", fixed_in = "0.3.27",
    codes = "wrong_result", routines = "rotg",
    what = "crotg and zrotg read past c, and give a wrong r",
    shown_by = "crotg",
    when = function(row)
      return row.type:find "^c" ~= nil
    end,
  },
  {
    library = "OpenBLAS", from = "0.3.21", codes = "timed_out", routines = "rotmg",
    what = "rotmg never returns for some negative d2",
    shown_by = "srotmg --d1 1 --d2 -1 --x1 0 --y1 1e-30 --timeout 1",
    when = function(row)
      return row.d2 < 0
    end,
  },
  {
    library = "OpenBLAS", fixed_in = "0.3.26", build = "Cooperlake",
    codes = "wrong_result", routines = "asum",
    what = "the Cooperlake kernel of scasum is wrong",
    shown_by = "scasum --n 33",
    when = function(row)
      return row.type == "cf32" and row.incx == 1
    end,
  },
  {
    library = "OpenBLAS", from = "0.3.21", codes = "crashed", routines = "dot dotc",
    what = "zdotu and zdotc read past the end of a vector with a large increment",
    shown_by = "zdotu --n 1 --incx 16Mi",
    when = function(row)
      return row.type == "cf64" and math.max(math.abs(row.incx), math.abs(row.incy)) > 256
    end,
  },
}

---Returns a version such as "13.1.0" as one number.
---@param version string
---@return integer?
local function number_of(version)
  local major, minor, patch = version:match "(%d+)%.(%d+)%.(%d+)"
  return major and math.tointeger(major * 1e6 + minor * 1e3 + patch)
end

---@param list string
---@param word any
---@return boolean
local function has_word(list, word)
  return (" " .. list .. " "):find(" " .. tostring(word) .. " ", 1, true) ~= nil
end

---@param defect bb.KnownDefect
---@param setup table<string, any>
---@return boolean
local function affects(defect, setup)
  local description = setup.library_version or ""
  local version = description:find(defect.library, 1, true) == 1 and number_of(description)
  if not version or not (setup.capability or ""):find(defect.capability or "") then
    return false
  elseif defect.build and not has_word(description, defect.build) then
    return false
  end
  for _, patch in ipairs(defect.patches or {}) do
    if version // 1000 == number_of(patch) // 1000 and version >= number_of(patch) then
      return false
    end
  end
  local first = number_of(defect.from or "0.0.0")
  if not defect.fixed_in then
    return version == first
  end
  return version >= first and version < number_of(defect.fixed_in)
end

---@param defect bb.KnownDefect
---@return string
local function label_of(defect)
  local label = defect.what
  if defect.number then
    label = ("NVIDIA %s: %s"):format(defect.number, label)
  end
  if defect.fixed_in then
    return ("%s; fixed in %s %s"):format(label, defect.library, defect.fixed_in)
  end
  return ("%s; seen in %s %s"):format(label, defect.library, defect.from)
end

---Sets `known_defect` in a row whose failure is one.
---@param row bb.Row
---@param setup table<string, any> The info of its device.
function known_defects.label(row, setup)
  local impl = row.reason_code and catalog.capabilities(row.device).impls[row.impl]
  if not impl or impl.is_reference or keys.is_var(row, "known_defect") then
    return
  end
  for _, defect in ipairs(known_defects.list) do
    local fits = has_word(defect.codes, row.reason_code) and has_word(defect.routines, row.routine)
    if fits and affects(defect, setup) and defect.when(row) then
      row.known_defect = label_of(defect)
      return
    end
  end
end

return known_defects
