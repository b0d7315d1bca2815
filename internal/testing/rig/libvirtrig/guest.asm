# A guest operating system in one boot sector, so that it boots at once under emulation.
# It powers off at the ACPI button, and takes orders on its serial port: a line of text
# goes to the disk's second sector, and the bytes below act at once. It echoes each byte
# when it is done with it.
	.set PING, 0
	.set SLEEP, 1		# suspend to RAM
	.set PANIC, 2		# report a crash
	.set IGNORE, 3		# ignore the button from now on

	.set PM1_STATUS, 0x600	# where SeaBIOS puts the PIIX4's registers
	.set PM1_ENABLE, 0x602
	.set PM1_CONTROL, 0x604
	.set BUTTON, 0x100
	.set ENTER_S3, 0x2400
	.set ENTER_S5, 0x2000
	.set PVPANIC, 0x505
	.set UART, 0x3f8
	.set UART_STATUS, 0x3fd
	.set LINE, 0x8000

	.code16
	xor %ax, %ax
	mov %ax, %es
	cld
	sti
	mov $LINE, %di
	mov $BUTTON, %ax
	mov $PM1_ENABLE, %dx
	out %ax, %dx

idle:	hlt			# until the next tick of the timer
poll:	mov $PM1_STATUS, %dx
	in %dx, %ax
	test $BUTTON, %ax
	jnz off
	mov $UART_STATUS, %dx
	in %dx, %al
	test $1, %al
	jz idle
	mov $UART, %dx
	in %dx, %al
	push %ax
	cmp $PING, %al
	je echo
	cmp $SLEEP, %al
	je sleep
	cmp $PANIC, %al
	je panic
	cmp $IGNORE, %al
	je ignore
	stosb
	cmp $'\n', %al
	jne echo
	mov $0x0301, %ax	# BIOS: write one sector,
	mov $2, %cx		# the second,
	mov $0x80, %dx		# of the first disk
	mov $LINE, %bx
	int $0x13
	mov $LINE, %di
echo:	pop %ax
	mov $UART, %dx
	out %al, %dx
	jmp poll

ignore:	xor %ax, %ax
	mov $PM1_ENABLE, %dx
	out %ax, %dx
	jmp echo

panic:	mov $1, %al
	mov $PVPANIC, %dx
	out %al, %dx
	jmp echo

sleep:	mov $ENTER_S3, %ax
	mov $PM1_CONTROL, %dx
	out %ax, %dx
	jmp echo

off:	mov $ENTER_S5, %ax
	mov $PM1_CONTROL, %dx
	out %ax, %dx
	jmp idle

	.org 510
	.word 0xaa55
