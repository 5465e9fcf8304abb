FROM python:3.15-slim

COPY . /source
RUN pip install --no-cache-dir --constraint /source/constraints.txt /source \
    && useradd --system evalplatform \
    && install -d -m 700 -o evalplatform /data

USER evalplatform
ENV EVALPLATFORM_DATA_DIR=/data PYTHONUNBUFFERED=1
VOLUME /data
EXPOSE 8000
ENTRYPOINT ["evalplatform"]
CMD ["serve", "--host", "0.0.0.0"]
