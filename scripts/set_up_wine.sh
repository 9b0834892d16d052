#!/usr/bin/env bash
# Puts Windows builds of Python and of tokparity's dependencies into FOLDER, for `make test-windows`.
# It needs Wine, mingw and micromamba: apt-get install wine wine64 gcc-mingw-w64-x86-64
set -euo pipefail
folder="$(realpath -m "$1")"
tools="$(realpath "$2")"
[ -e "$folder/complete" ] && exit
mkdir -p "$folder"

micromamba create --yes --quiet --platform win-64 --override-channels -c conda-forge --prefix "$folder/python" python=3.12
"$tools/uv" pip install --quiet --python "$tools/python" --python-platform windows --python-version 3.12 \
  --constraint constraints.txt --target "$folder/python/Lib/site-packages" .

# Wine 8 lacks a call that this module makes, and Python does without it.
rm -f "$folder/python/DLLs/_wmi.pyd"
# Wheels that are written in Rust import this library, which Wine 8 lacks.
x86_64-w64-mingw32-gcc -shared -x c -o "$folder/python/bcryptprimitives.dll" - -ladvapi32 <<'C'
#include <windows.h>
BOOLEAN NTAPI SystemFunction036(PVOID, ULONG);
__declspec(dllexport) BOOL WINAPI ProcessPrng(PBYTE data, SIZE_T size) { return SystemFunction036(data, (ULONG)size); }
C

WINEPREFIX="$folder/prefix" WINEDEBUG=-all WINEDLLOVERRIDES='mscoree,mshtml=' wine winecfg -v win10
touch "$folder/complete"
