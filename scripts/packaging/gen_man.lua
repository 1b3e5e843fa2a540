-- Prints the man page, which it makes from the program's own help.
-- Usage: blasbench scripts/packaging/gen_man.lua PROGRAM
package.path = "scripts/packaging/?.lua;" .. package.path
local bb = require "blasbench"
local program_help = require "program_help"

local program = assert(arg[1], "give the program's path")

---Prints a section whose text roff must leave as it is. The "\&" that starts each line keeps a
---leading dot or quote from being read as a request.
---@param heading string
---@param text string
local function verbatim(heading, text)
  local escaped = text:gsub("%s+$", ""):gsub("\\", "\\e"):gsub("%-", "\\-"):gsub("[^\n]+", "\\&%0")
  print(("%s\n.nf\n%s\n.fi"):format(heading, escaped))
end

print(('.TH BLASBENCH 1 "" "blasbench %s"'):format(bb.version))
print ".SH NAME\nblasbench \\- checked benchmarks of cuBLAS and CBLAS"
local synopsis, commands =
  program_help.of(program, ""):match "^Usage: (.-)\n\n.-\n\n(.*)\n\nEach command"
verbatim(".SH SYNOPSIS", (synopsis:gsub("\n +", "\n")))
print [[
.SH DESCRIPTION
blasbench times BLAS calls and checks their results, in one step.
It calls cuBLAS and cuBLASLt on an NVIDIA GPU, or a CBLAS on the CPU.
It can also time your own kernels and functions, with the same operands, check and clock.
.PP
Each case becomes one row, which says what ran, whether it was right, and how its time was taken.
A wrong result gets no time.
Rows are printed on stdout, and \fB\-\-out\fR saves them as a record, a spreadsheet or a page.
Progress and notices go to stderr.
.PP
Every command is a Lua script, which \fBblasbench show\fR prints.
Your own scripts use the same interface.]]
verbatim(".PP", commands)
verbatim(".SH EXAMPLES", [[
Time GEMM in every precision, and save a record and a page:
    blasbench gemm --out run.jsonl --out run.html

Time one shape in two layouts:
    blasbench sweep gemm --type bf16 --size 4096x16x14336 --transa N,T

See what has changed between two runs:
    blasbench compare old.jsonl new.jsonl

Test every GPU of this node:
    blasbench accept

Give an unchanged program faster algorithms:
    blasbench trace --log app.log -- python3 app.py
    blasbench tune app.log --cache cold --out tuned.jsonl
    blasbench apply tuned.jsonl -- python3 app.py]])
verbatim('.SH "OPTIONS OF EVERY SCRIPT"', program_help.common_options(program))
print ".SH COMMANDS"
for _, preset in ipairs(bb.presets()) do
  verbatim(".SS " .. preset.name, program_help.own_options(program, preset.name))
end
verbatim('.SH "EXIT STATUS"', [[
0    every case that ran was right
1    a wrong result, a regression, or a GPU that failed or is missing
2    bad usage, a bad input file, or an error in the script
3    a device, library or output failed, a row is an error, or no case could run
130  interrupted; the finished rows are saved]])
print '.SH "SEE ALSO"\nThe manual and the examples are in share/blasbench, under the same prefix.'
