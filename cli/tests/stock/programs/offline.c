/* Prints all that libibumad gives without a fabric, for comparing two builds of it. */
#include <stdio.h>
#include <string.h>

#include <infiniband/umad_str.h>

static void print_change(const char **last, const char *name, const char *kind, int a, int b)
{
	if (!*last || strcmp(*last, name))
		printf("%s %#x %#x %s\n", kind, a, b, name);
	*last = name;
}

static void print_names(void)
{
	const char *last[5] = { 0 };

	for (int class = 0; class < 256; class++) {
		print_change(&last[0], umad_class_str(class), "class", class, 0);
		for (int n = 0; n < 256; n++)
			print_change(&last[1], umad_method_str(class, n), "method", class, n);
		for (int n = 0; n < 0x10000; n += n < 0x200 ? 1 : 251)
			print_change(&last[2], umad_attribute_str(class, htons(n)), "attribute", class, n);
	}
	for (int n = 0; n < 0x10000; n++) {
		print_change(&last[3], umad_common_mad_status_str(htons(n)), "status", n, 0);
		print_change(&last[4], umad_sa_mad_status_str(htons(n)), "sa", n, 0);
	}
}

static void print_header(const ib_user_mad_t *umad)
{
	for (size_t i = 0; i < sizeof(*umad); i++)
		printf("%02x", ((const uint8_t *)umad)[i]);
	puts("");
}

static void print_addresses(void)
{
	ib_user_mad_t umad = { .status = 110 };
	ib_mad_addr_t route;

	for (size_t i = 0; i < sizeof(route); i++)
		((uint8_t *)&route)[i] = i + 1;
	umad_set_addr(&umad, 0x1234, 0x56789a, 7, 0x80010000);
	umad_set_grh(&umad, &route);
	print_header(&umad);
	umad_set_addr_net(&umad, htons(0x4321), htonl(1), 3, htonl(0x11223344));
	umad_set_grh(&umad, NULL);
	print_header(&umad);
	printf("%d %d\n", umad_status(&umad), umad_get_mad_addr(&umad) == &umad.addr);
}

static void print_sorted(void)
{
	struct umad_device_node c = { NULL, "mlx5_1" }, b = { &c, "hfi1" }, a = { &b, "mlx5_2" };
	struct umad_device_node *list = &a;

	printf("%d:", umad_sort_ca_device_list(&list, 0));
	for (; list; list = list->next)
		printf(" %s", list->ca_name);
	puts("");
}

int main(void)
{
	print_names();
	print_addresses();
	print_sorted();
	return 0;
}
