/* Prints what a set of headers declares, to compare with another set. */
#ifndef LAYOUT_H
#define LAYOUT_H

#include <stddef.h>
#include <stdio.h>
#include <string.h>

#define VALUE(name) printf("%s = %llx\n", #name, (unsigned long long)(name));
#define TYPE(type) printf("%s: %zu bytes, aligned to %zu\n", #type, sizeof(type), _Alignof(type));
#define FIELD(type, field) \
	printf("%s.%s: %zu bytes at %zu\n", #type, #field, sizeof(((type *)0)->field), offsetof(type, field));

static void show(const char *name, const void *object, size_t size)
{
	printf("%s:", name);
	for (size_t i = 0; i < size && i < 256; i++)
		printf(" %02x", ((const unsigned char *)object)[i]);
	printf("\n");
}

/* Runs a statement on `it`, a value of the type whose bytes count up, and shows the result. */
#define AFTER(type, ...) \
	{ \
		type it; \
		for (size_t i = 0; i < sizeof it; i++) \
			((unsigned char *)&it)[i] = i; \
		__VA_ARGS__; \
		show(#type " " #__VA_ARGS__, &it, sizeof it); \
	}

/* Shows which bits a field has, also if it is a bit-field. */
#define BITS(type, field) AFTER(type, memset(&it, 0, sizeof it), it.field--)

#endif
