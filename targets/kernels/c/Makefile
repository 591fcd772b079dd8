# make PREFIX=DIR TARGET=T, after `cargo xtask install --prefix DIR --target T --hooks`
TARGET = riscv64

CC.riscv64 = riscv64-unknown-elf-gcc -march=rv64imafdc -mabi=lp64d -mcmodel=medany
CC.riscv32 = riscv64-unknown-elf-gcc -march=rv32imafdc -mabi=ilp32d
CC.aarch64 = aarch64-linux-gnu-gcc -march=armv8.2-a $(NOT_LINUX)
CC.cortex-m = arm-none-eabi-gcc -mcpu=cortex-m4 -mthumb -mfloat-abi=hard -fno-short-enums \
    -Wl,--no-enum-size-warning,-z,noexecstack
CC.x86_64 = x86_64-linux-gnu-gcc -mno-red-zone $(NOT_LINUX)
NOT_LINUX = -fno-pie -fno-stack-protector -static -Wl,--build-id=none,-z,noexecstack

CC = $(or $(CC.$(TARGET)),$(error there is no target $(TARGET)))
CFLAGS = -ffreestanding -O2 -Wall -Wextra -Werror
BOARD = $(patsubst riscv%,riscv,$(TARGET))
SOURCES = $(BOARD)/start.S $(BOARD)/board.c print.c hooks.c main.c

# It has one name for all targets, so it is always linked anew.
.PHONY: kernel
kernel:
	$(CC) $(CFLAGS) -I. -I"$(PREFIX)/include" $(SOURCES) $(EXTRA) -o $@ -nostdlib \
	    -T $(BOARD)/kernel.ld -Wl,--gc-sections -L"$(PREFIX)/lib/$(TARGET)" -lkernel-rma-hooks
