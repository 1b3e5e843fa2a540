-- Explains why a kernel did not compile, and what to do about it.
local scan_source = require "blasbench.kernel.scan_source"
local signature = require "blasbench.kernel.signature"
local text = require "blasbench.util.text"

local diagnostics = {}

local MAX_LINES = 40

---Splits the errors in NVRTC's log. Those in generated code can only come from the kernel's name.
---@param log string
---@return string[] lines The errors in the user's files, with each location as FILE:LINE.
---@return string? name_error The first error in the generated code.
local function errors_of(log)
  local lines = {}
  local is_skipped, name_error
  for line in log:gmatch "[^\n]+" do
    -- An indented line continues the previous message.
    if line:find "^%S" then
      local file, message = line:match "^(%S.-)%(%d+%): (.*)"
      local is_generated = file == signature.FILE or file == "__nv_name_map"
      local is_warning = (file and message:find "^warning") or line:find "^Remark"
      is_skipped = is_generated or is_warning or line:find "errors? detected in"
      if is_generated and not name_error then
        name_error = message:match "^error: (.*)"
      end
    end
    if not is_skipped then
      lines[#lines + 1] = text.printable(line:gsub("\t", " "):gsub("^(%S.-)%((%d+)%): ", "%1:%2: "))
    end
  end
  return lines, name_error
end

---Explains why the kernel's name does not select exactly one kernel.
---@param source bb.SourceFile
---@param cause? string The compiler's message.
---@return string
local function explain_name(source, cause)
  local names = scan_source.kernels(source.text)
  local name = text.printable(source.name)
  local plain, templates = 0, 0
  for _, known in ipairs(names) do
    if known == name then
      plain = plain + 1
    end
    if known == name:match "^[^<]*" .. "<...>" then
      templates = templates + 1
    end
  end
  if plain + templates > 1 then
    return ("%s has several kernels named '%s'; give each its own name"):format(source.file, name)
  elseif templates == 1 and not name:find "<" then
    return ("%s is a template; give its arguments, as in '%s<float, 4>'"):format(name, name)
  elseif templates == 1 then
    return ("%s: '%s' is no instance of that template: %s"):format(source.file, name, cause)
  end
  local has = names[1] and "; it has " .. table.concat(names, ", ") or ""
  return ("%s has no kernel named '%s'%s"):format(source.file, name, has)
end

---Returns the #include lines that break the source, or nil if it fails without them too.
---@param source bb.SourceFile
---@param compiles fun(text: string): boolean
---@return string?
local function breaking_includes(source, compiles)
  local lines, includes = {}, {}
  for line in source.text:gmatch "[^\n]*" do
    lines[#lines + 1] = line
    if line:find "^%s*#%s*include" then
      includes[#includes + 1] = { number = #lines, line = line }
    end
  end
  -- First keep only the toolkit's headers, such as cuda_fp16.h, which a kernel most likely needs.
  for _, include in ipairs(includes) do
    local is_toolkit = include.line:find "cuda_" and not include.line:find "helper"
    if not is_toolkit then
      lines[include.number] = "#include <stdint.h>"
    end
  end
  if not includes[1] or not compiles(table.concat(lines, "\n")) then
    return nil
  end
  -- Then put the others back, one at a time.
  local culprits = {}
  for _, include in ipairs(includes) do
    local replacement = lines[include.number]
    lines[include.number] = include.line
    if replacement ~= include.line and not compiles(table.concat(lines, "\n")) then
      lines[include.number] = replacement
      culprits[#culprits + 1] = ("%s:%d: %s"):format(source.file, include.number, include.line)
    end
  end
  return table.concat(culprits, "\n")
end

---@param source bb.SourceFile
---@param log string
---@param compiles fun(text: string): boolean
---@return string
function diagnostics.explain(source, log, compiles)
  local lines, name_error = errors_of(log)
  if not table.concat(lines, "\n"):find "error" then
    return explain_name(source, name_error)
  end
  local shown = table.concat(lines, "\n", 1, math.min(#lines, MAX_LINES))
  if #lines > MAX_LINES then
    shown = shown .. "\n..."
  end
  local includes = breaking_includes(source, compiles)
  if includes then
    return shown .. "\nThe kernel compiles once this is taken out:\n" .. includes
  elseif shown:find "catastrophic error: c%a+ ?not open source file" then
    return shown .. "\nGive its folder with include."
  elseif shown:find 'namespace "std" has no member' or shown:find "is undefined" then
    return shown
      .. "\nIf such a line is host code, take it out. Device code has cuda::std in place of std."
  end
  return shown
end

return diagnostics
