-- Why a kernel did not compile, and what to do about it.
local signature = require "blasbench.kernel.signature"
local source = require "blasbench.kernel.scan_source"
local text = require "blasbench.util.text"

local explain = {}

local MAX_LINES = 40

---@param log string
---@return string[] errors in the user's files, each place as FILE:LINE
---@return string? the first error in the kernel's name
local function errors_of(log)
  local kept, aside, of_name = {}, false, nil
  for line in log:gmatch "[^\n]+" do
    local file, message = line:match "^(%S.-)%(%d+%): (.*)"
    local added = file == signature.FILE or file == "__nv_name_map"
    if line:find "^%S" then
      aside = added or file and message:find "^warning" or line:find "^Remark"
      aside = aside or line:find "errors? detected in"
      of_name = of_name or added and message:match "^error: (.*)" or nil
    end
    if not aside then
      kept[#kept + 1] = text.printable(line:gsub("\t", " "):gsub("^(%S.-)%((%d+)%): ", "%1:%2: "))
    end
  end
  return kept, of_name
end

---@param unit bb.SourceFile
---@param cause? string the compiler's
---@return string
local function about_name(unit, cause)
  local names, name, plain, templates = source.kernels(unit.text), text.printable(unit.name), 0, 0
  for _, known in ipairs(names) do
    plain = plain + (known == name and 1 or 0)
    templates = templates + (known == name:match "^[^<]*" .. "<...>" and 1 or 0)
  end
  if plain + templates > 1 then
    return ("%s has several kernels named '%s'; give each its own name"):format(unit.file, name)
  elseif templates == 1 and not name:find "<" then
    return ("%s is a template; give its arguments, as in '%s<float, 4>'"):format(name, name)
  elseif templates == 1 then
    return ("%s: '%s' is no instance of that template: %s"):format(unit.file, name, cause)
  end
  local has = names[1] and "; it has " .. table.concat(names, ", ") or ""
  return ("%s has no kernel named '%s'%s"):format(unit.file, name, has)
end

---The #include lines without which the source compiles, if there are such.
---@param unit bb.SourceFile
---@param compiles fun(text: string): boolean
---@return string?
local function needless_includes(unit, compiles)
  local lines, includes = {}, {}
  for line in unit.text:gmatch "[^\n]*" do
    lines[#lines + 1] = line
    if line:find "^%s*#%s*include" then
      includes[#includes + 1] = { number = #lines, line = line }
    end
  end
  -- With only the toolkit's headers of types, which a kernel is most likely to need.
  for _, include in ipairs(includes) do
    local basic = include.line:find "cuda_" and not include.line:find "helper"
    lines[include.number] = basic and include.line or "#include <stdint.h>"
  end
  if not includes[1] or not compiles(table.concat(lines, "\n")) then
    return nil
  end
  local culprits = {}
  for _, include in ipairs(includes) do
    local instead = lines[include.number]
    lines[include.number] = include.line
    if instead ~= include.line and not compiles(table.concat(lines, "\n")) then
      lines[include.number] = instead
      culprits[#culprits + 1] = ("%s:%d: %s"):format(unit.file, include.number, include.line)
    end
  end
  return table.concat(culprits, "\n")
end

---@param unit bb.SourceFile
---@param log string
---@param compiles fun(text: string): boolean
---@return string
function explain.failure(unit, log, compiles)
  local lines, of_name = errors_of(log)
  if not table.concat(lines, "\n"):find "error" then
    return about_name(unit, of_name)
  end
  local shown = table.concat(lines, "\n", 1, math.min(#lines, MAX_LINES))
    .. (#lines > MAX_LINES and "\n..." or "")
  local needless = needless_includes(unit, compiles)
  if needless then
    return shown .. "\nThe kernel compiles once this is taken out:\n" .. needless
  elseif shown:find "catastrophic error: c%a+ ?not open source file" then
    return shown .. "\nGive its folder with include."
  elseif shown:find 'namespace "std" has no member' or shown:find "is undefined" then
    return shown
      .. "\nIf such a line is host code, take it out. Device code has cuda::std in place of std."
  end
  return shown
end

return explain
